-- Entries of the job's lists that match no diagnosis: often a typing error.
SELECT
    code_ranges.role,
    code_ranges.icd_version,
    concat_ws(
        '-', code_ranges.first_prefix, nullif(code_ranges.last_prefix, code_ranges.first_prefix)
    ) AS entry
FROM code_ranges
ANTI JOIN code_lists
    ON
        code_ranges.icd_version = code_lists.icd_version
        AND code_between(code_lists.code, code_ranges.first_prefix, code_ranges.last_prefix)
ORDER BY ALL;
