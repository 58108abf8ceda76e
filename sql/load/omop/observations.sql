-- The observations that are diagnoses: OMOP files most codes of history, status and external
-- cause there. Where the source concept is not known, only those chapters' codes are taken, since
-- DRG, CPT and local codes can look like any other.
SELECT
    to_id(given.person_id) AS subject_id,
    nullif(to_id(given.visit_occurrence_id), 0) AS visit_id,
    to_time(given.observation_date) AS noted,
    concepts.stated,
    coalesce(concepts.cell, given.observation_source_value) AS cell
FROM raw_observation AS given
LEFT JOIN concepts ON try_cast(given.observation_source_concept_id AS BIGINT) = concepts.concept_id
WHERE
    coalesce(
        concepts.stated > 0,
        regexp_full_match(
            upper(given.observation_source_value), '([V-Z]\d\d|E[089]\d\d)\.?[A-Z\d]{0,4}'
        )
    );
