-- Every visit is a stay, whatever its kind. The commonest standard kinds get their names.
SELECT
    to_id(person_id) AS subject_id,
    to_id(visit_occurrence_id) AS visit_id,
    coalesce(visit_source_value, visit_occurrence_id) AS source_visit_id,
    to_time(coalesce(visit_start_datetime, visit_start_date)) AS admitted,
    to_time(coalesce(visit_end_datetime, visit_end_date)) AS discharged,
    CASE visit_concept_id
        WHEN '9201' THEN 'Inpatient'
        WHEN '9202' THEN 'Outpatient'
        WHEN '9203' THEN 'Emergency room'
        WHEN '262' THEN 'Emergency room and inpatient'
        ELSE 'Concept ' || nullif(visit_concept_id, '0')
    END AS admission_type,
    provider_id AS provider
FROM raw_visit_occurrence;
