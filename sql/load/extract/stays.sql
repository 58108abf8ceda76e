-- One row per stay, from its rows' first date to their last. With only a date of discharge, the
-- stay begins then too.
SELECT
    subject_id,
    visit_id,
    min(visit) AS source_visit_id,
    coalesce(min(admitted), min(discharged)) AS admitted,
    coalesce(max(discharged), nullif(max(admitted), min(admitted))) AS discharged,
    min(age) AS age,
    min(admission_type) AS admission_type,
    min(insurance) AS insurance,
    min(marital_status) AS marital_status,
    min(race) AS race,
    min(provider) AS provider
FROM numbered
GROUP BY subject_id, visit_id;
