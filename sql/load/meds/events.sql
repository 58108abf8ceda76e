-- The events that describe patients, stays and diagnoses.
SELECT
    to_id(raw_events.subject_id::VARCHAR) AS subject_id,
    raw_events.subject_id::VARCHAR AS source_subject_id,
    to_id(raw_events.stay::VARCHAR) AS visit_id,
    raw_events.stay::VARCHAR AS source_visit_id,
    raw_events.time::TIMESTAMP AS noted,
    kinds.kind,
    kinds.stated,
    if(kinds.kind = 'diagnosis', kinds.cell, kinds.detail) AS cell,
    raw_events.insurance::VARCHAR AS insurance,
    raw_events.marital_status::VARCHAR AS marital_status,
    raw_events.race::VARCHAR AS race,
    raw_events.provider::VARCHAR AS provider
FROM raw_events
INNER JOIN kinds ON raw_events.code = kinds.code
WHERE kinds.kind IS NOT NULL;
