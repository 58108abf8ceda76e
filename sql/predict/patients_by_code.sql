-- How many patients have each code.
SELECT
    icd_version,
    code,
    count(DISTINCT subject_id) AS patients
FROM diagnoses
WHERE code IS NOT NULL
GROUP BY ALL
ORDER BY ALL;
