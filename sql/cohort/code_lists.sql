-- The job's lists, spelled out as the codes that occur in the data.
SELECT DISTINCT
    code_ranges.role,
    used_codes.icd_version,
    used_codes.code,
    used_codes.title
FROM code_ranges
INNER JOIN used_codes
    ON
        code_ranges.icd_version = used_codes.icd_version
        AND code_between(used_codes.code, code_ranges.first_prefix, code_ranges.last_prefix);
