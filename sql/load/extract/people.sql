-- One row per patient. A sex or a birth date on which the rows disagree is unknown.
SELECT
    subject_id,
    min(patient) AS source_subject_id,
    agreed(sex) AS sex,
    agreed(born) AS born,
    min(died) AS died
FROM numbered
GROUP BY subject_id;
