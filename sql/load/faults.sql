-- One row that counts each kind of fault in a dataset that is being loaded.
WITH of_patients AS (
    SELECT
        count(*) = 0 AS no_patients,
        count(sex) = 0 AS no_sexes,
        count(*) - count(DISTINCT subject_id) AS bad_patient_ids
    FROM patients
),

of_visits AS (
    SELECT
        count(*) = 0 AS no_visits,
        2 * count(*) - count(subject_id) - count(DISTINCT visit_id) AS bad_visit_ids,
        count_if(discharged < admitted) AS reversed_visits,
        count_if(age IS NULL) AS ageless_visits
    FROM visits
),

of_order AS (
    SELECT count(*) AS unordered_visits
    FROM visits
    WHERE
        admitted IS NULL
        AND discharged IS NULL
        AND subject_id IN (
            SELECT every.subject_id FROM visits AS every
            GROUP BY every.subject_id
            HAVING count(*) > 1
        )
),

uses AS (
    SELECT
        icd_version,
        code,
        count(*) AS times,
        count(subject_id) AS with_patient
    FROM diagnoses
    GROUP BY ALL
),

of_codes AS (
    SELECT
        count(*) = 0 AS no_diagnoses,
        sum(uses.times - uses.with_patient) AS diagnoses_of_nobody,
        sum(uses.times) FILTER (
            WHERE uses.code IS NOT NULL AND coalesce(uses.icd_version, 0) NOT IN (9, 10)
        ) AS bad_versions,
        sum(uses.times) FILTER (
            WHERE uses.icd_version = 9 AND length(uses.code) < 3
        ) AS short_codes,
        sum(uses.times) FILTER (WHERE uses.code IS NULL) AS empty_codes,
        sum(uses.times) FILTER (
            WHERE uses.code IS NOT NULL AND codes.title IS NULL
        ) AS untitled_diagnoses
    FROM uses
    LEFT JOIN codes ON uses.icd_version = codes.icd_version AND uses.code = codes.code
),

of_diagnoses AS (
    SELECT count(*) AS stray_diagnoses
    FROM diagnoses
    ANTI JOIN visits
        ON diagnoses.visit_id = visits.visit_id AND diagnoses.subject_id = visits.subject_id
)

SELECT
    of_patients.*,
    of_visits.*,
    of_order.*,
    of_codes.*,
    of_diagnoses.*
FROM of_patients, of_visits, of_order, of_codes, of_diagnoses;
