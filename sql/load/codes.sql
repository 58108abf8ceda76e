-- Each code in use, with one title if the source has any.
WITH used AS (
    SELECT DISTINCT
        icd_version,
        code
    FROM diagnoses
),

titled AS (
    SELECT
        titles.stated,
        spellings.code,
        titles.title
    FROM titles
    INNER JOIN spellings ON titles.cell = spellings.cell
    WHERE spellings.place IS NULL
)

SELECT
    used.icd_version,
    used.code,
    min(titled.title) FILTER (WHERE coalesce(titled.stated = used.icd_version, TRUE)) AS title
FROM used
LEFT JOIN titled ON used.code = titled.code
GROUP BY ALL
ORDER BY used.icd_version, used.code;
