-- The measurements of a dataset that has only samples, or only features.
SELECT
    NULL::VARCHAR AS feature_id,
    NULL::VARCHAR AS sample_id,
    NULL::DOUBLE AS value
WHERE FALSE;
