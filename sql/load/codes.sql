-- The dictionary: one title per version and code, so that a join never repeats a row.
SELECT
    icd_version::TINYINT AS icd_version,
    clean_code(icd_code) AS code,
    min(long_title) AS title
FROM raw_d_icd_diagnoses
GROUP BY ALL;
