-- Gives each row its stay: the patient's rows with its stay id or, with none, with its dates.
-- Stay ids are kept if they are plain numbers that no two patients share. Otherwise the stays are
-- numbered in the order of their ids.
WITH known AS (
    SELECT * FROM parsed
    WHERE subject_id IS NOT NULL
),

ids AS (
    SELECT
        bool_and(coalesce(visit_key::VARCHAR = visit, FALSE))
        AND count(DISTINCT visit_key) = count(DISTINCT [subject_id, visit_key]) AS are_usable
    FROM known
)

SELECT
    known.*,
    known.visit_key AS visit_id
FROM known
WHERE (SELECT ids.are_usable FROM ids)
UNION ALL
SELECT
    known.*,
    dense_rank() OVER (
        ORDER BY
            known.subject_id,
            length(known.visit),
            known.visit,
            if(known.visit IS NULL, [known.admitted, known.discharged], NULL)
    ) AS visit_id
FROM known
WHERE NOT (SELECT ids.are_usable FROM ids);
