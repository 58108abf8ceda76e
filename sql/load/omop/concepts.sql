-- The vocabulary's concepts, each with its ICD version or 0. Ids from 2,000,000,000 are a site's
-- own, and their vocabulary's name says nothing.
SELECT
    to_id(concept_id) AS concept_id,
    max(to_version(vocabulary_id)) AS stated,
    min(concept_code) FILTER (WHERE to_version(vocabulary_id) > 0) AS cell,
    min(concept_name) FILTER (WHERE to_version(vocabulary_id) > 0) AS title
FROM raw_concept
WHERE to_id(concept_id) BETWEEN 1 AND 1999999999
GROUP BY to_id(concept_id);
