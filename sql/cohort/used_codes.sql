-- Every code that somebody has, with its title if the dictionary has one.
WITH used AS (
    SELECT DISTINCT
        icd_version,
        code
    FROM diagnoses
    WHERE code IS NOT NULL
)

SELECT
    used.icd_version,
    used.code,
    codes.title
FROM used
LEFT JOIN codes ON used.icd_version = codes.icd_version AND used.code = codes.code;
