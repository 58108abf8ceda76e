-- The admissions file with declared types.
SELECT
    subject_id::BIGINT AS subject_id,
    hadm_id::BIGINT AS visit_id,
    hadm_id AS source_visit_id,
    to_time(admittime) AS admitted,
    to_time(dischtime) AS discharged,
    admission_type,
    insurance,
    marital_status,
    coalesce(race, ethnicity) AS race,
    hospital_expire_flag::INTEGER = 1 AS died_in_hospital,
    admit_provider_id AS provider
FROM raw_admissions;
