-- One row per hospital stay.
--
-- age        MIMIC-IV: the anchor age, moved by the years since the anchor year.
--            MIMIC-III: completed years. It shifts the births of patients over 89
--            by 300 years; they get 91, as in MIMIC-IV.
-- real_year  An estimate of the true calendar year, since each patient's dates are
--            shifted by a different offset. MIMIC-III has none.
WITH stays AS (
    SELECT
        subject_id::BIGINT AS subject_id,
        hadm_id::BIGINT AS visit_id,
        to_time(admittime) AS admitted,
        to_time(dischtime) AS discharged,
        admission_type,
        insurance,
        marital_status,
        coalesce(race, ethnicity) AS race,
        hospital_expire_flag::INTEGER = 1 AS died_in_hospital,
        admit_provider_id AS provider
    FROM raw_admissions
)

SELECT
    stays.subject_id,
    stays.visit_id,
    stays.admitted,
    stays.discharged,
    CASE
        WHEN people.born IS NULL
            THEN people.anchor_age + year(stays.admitted) - people.anchor_year
        WHEN year(stays.admitted) - year(people.born) > 200 THEN 91
        ELSE date_sub('year', people.born::DATE, stays.admitted::DATE)
    END::INTEGER AS age,
    (people.real_anchor_year + year(stays.admitted) - people.anchor_year)::INTEGER AS real_year,
    stays.admission_type,
    stays.insurance,
    stays.marital_status,
    stays.race,
    stays.died_in_hospital,
    stays.provider
FROM stays
LEFT JOIN typed_patients AS people ON stays.subject_id = people.subject_id;
