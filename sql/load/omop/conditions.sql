-- Each condition by its source concept, or by its source value where that concept is not known.
-- OMOP keeps no order of diagnoses, but status 32902 marks the primary one.
SELECT
    to_id(given.person_id) AS subject_id,
    nullif(to_id(given.visit_occurrence_id), 0) AS visit_id,
    to_time(given.condition_start_date) AS noted,
    if(given.condition_status_concept_id = '32902', 1, NULL) AS position,
    concepts.stated,
    coalesce(concepts.cell, given.condition_source_value) AS cell
FROM raw_condition_occurrence AS given
LEFT JOIN concepts ON try_cast(given.condition_source_concept_id AS BIGINT) = concepts.concept_id;
