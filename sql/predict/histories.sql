-- Each patient's distinct codes over every stay, in the order that models read them: latest
-- stay first, and then as coded. No label decides what is in a history.
SELECT
    diagnoses.subject_id,
    diagnoses.icd_version || ':' || diagnoses.code AS token
FROM diagnoses
INNER JOIN timeline
    ON diagnoses.subject_id = timeline.subject_id AND diagnoses.visit_id = timeline.visit_id
WHERE diagnoses.code IS NOT NULL
GROUP BY diagnoses.subject_id, diagnoses.icd_version, diagnoses.code
ORDER BY
    diagnoses.subject_id,
    min(coalesce(diagnoses.position, 999999) - 1000000 * timeline.visit_number::BIGINT),
    diagnoses.icd_version,
    diagnoses.code;
