-- Every patient, and whether the model was made for them and trained on them.
--
-- Ids alone can coincide between hospitals. A training patient also has the same index stay,
-- and every code that the model was shown.
WITH ages AS (
    SELECT
        subject_id,
        arg_max(age, visit_number) AS age
    FROM timeline
    GROUP BY subject_id
),

lacking AS (
    SELECT trained_codes.subject_id
    FROM trained_codes
    ANTI JOIN diagnoses
        ON
            trained_codes.subject_id = diagnoses.subject_id
            AND trained_codes.icd_version = diagnoses.icd_version
            AND trained_codes.code = diagnoses.code
),

seen AS (
    SELECT trained.subject_id
    FROM trained
    SEMI JOIN timeline
        ON trained.subject_id = timeline.subject_id AND trained.visit_id = timeline.visit_id
    ANTI JOIN lacking ON trained.subject_id = lacking.subject_id
)

SELECT
    patients.subject_id,
    coalesce(
        ages.age BETWEEN getvariable('min_age') AND coalesce(getvariable('max_age'), ages.age)
        AND (getvariable('sex') IS NULL OR patients.sex = getvariable('sex')),
        FALSE
    ) AS in_population,
    patients.subject_id IN (SELECT seen.subject_id FROM seen) AS in_training
FROM patients
LEFT JOIN ages ON patients.subject_id = ages.subject_id
ORDER BY patients.subject_id;
