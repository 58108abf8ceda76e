-- Each diagnosis of a known stay, with its place in time and whether it is hidden.
SELECT
    diagnoses.subject_id,
    timeline.visit_number,
    diagnoses.position,
    diagnoses.icd_version,
    diagnoses.code,
    code_roles.code IS NOT NULL AS hidden
FROM diagnoses
INNER JOIN timeline
    ON diagnoses.subject_id = timeline.subject_id AND diagnoses.visit_id = timeline.visit_id
LEFT JOIN code_roles
    ON diagnoses.icd_version = code_roles.icd_version AND diagnoses.code = code_roles.code
WHERE diagnoses.code IS NOT NULL;
