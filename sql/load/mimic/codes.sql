-- The dictionary: one title per version and code, so that a join never repeats a row.
SELECT
    if(getvariable('is_iii'), 9, icd_version::TINYINT) AS icd_version,
    clean_code(coalesce(icd_code, icd9_code)) AS code,
    min(long_title) AS title
FROM raw_d_icd_diagnoses
GROUP BY ALL;
