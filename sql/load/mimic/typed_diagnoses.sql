-- The diagnoses file with declared types, and its codes as they are written.
SELECT
    subject_id::BIGINT AS subject_id,
    hadm_id::BIGINT AS visit_id,
    seq_num::INTEGER AS position,
    if(getvariable('is_iii'), 9, icd_version::TINYINT) AS icd_version,
    coalesce(icd_code, icd9_code) AS code
FROM raw_diagnoses_icd;
