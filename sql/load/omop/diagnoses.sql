-- One row per stay and code. OMOP repeats a diagnosis for each standard concept that it maps to.
SELECT
    subject_id,
    visit_id,
    min(position) AS position,
    icd_version,
    code
FROM diagnoses
GROUP BY subject_id, visit_id, icd_version, code;
