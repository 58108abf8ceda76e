-- One row per coded diagnosis. A code is text, and means something only with its version.
SELECT
    whole_id(subject_id) AS subject_id,
    whole_id(hadm_id) AS visit_id,
    seq_num::INTEGER AS position,
    if(getvariable('is_iii'), 9, icd_version::TINYINT) AS icd_version,
    clean_code(coalesce(icd_code, icd9_code)) AS code
FROM raw_diagnoses_icd;
