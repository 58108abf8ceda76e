-- Histories for word2vec: the distinct codes of each patient who is not a case, in order of
-- time and without the hidden ones. Those who are drawn as controls are left out later.
WITH visible AS (
    SELECT
        coded.subject_id,
        coded.icd_version || ':' || coded.code AS token,
        min(coalesce(coded.position, 999999) + 1000000 * coded.visit_number::BIGINT) AS place
    FROM coded
    INNER JOIN marks ON coded.subject_id = marks.subject_id
    WHERE NOT coded.hidden AND NOT marks.is_case
    GROUP BY ALL
)

SELECT
    subject_id,
    (md5_number(getvariable('seed') || subject_id) >> 64)::UBIGINT AS lot,
    count(*) AS code_count,
    list(token ORDER BY place, token) AS codes
FROM visible
GROUP BY subject_id
HAVING count(*) > 1;
