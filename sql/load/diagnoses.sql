-- One row per coded diagnosis. A code is text, and means something only with its version.
SELECT
    subject_id::BIGINT AS subject_id,
    hadm_id::BIGINT AS visit_id,
    seq_num::INTEGER AS position,
    icd_version::TINYINT AS icd_version,
    clean_code(icd_code) AS code
FROM raw_diagnoses_icd;
