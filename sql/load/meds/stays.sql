-- One row per stay id. An admission with no id is a stay that lasts until the next discharge,
-- unless another admission comes first.
WITH moves AS (
    SELECT
        *,
        lead(if(kind = 'discharge', noted, NULL)) OVER (
            PARTITION BY subject_id ORDER BY noted, kind
        ) AS ended
    FROM events
    WHERE visit_id IS NULL AND noted IS NOT NULL AND kind IN ('admission', 'discharge')
),

members AS (
    SELECT
        *,
        if(kind = 'discharge', noted, NULL) AS ended
    FROM events
    WHERE visit_id IS NOT NULL AND kind IN ('admission', 'discharge', 'diagnosis')
    UNION ALL
    SELECT * REPLACE (hashed_id(subject_id || ' from ' || noted) AS visit_id)
    FROM moves
    WHERE kind = 'admission'
)

SELECT
    subject_id,
    visit_id,
    min(source_visit_id) AS source_visit_id,
    coalesce(min(noted) FILTER (WHERE kind = 'admission'), min(noted)) AS admitted,
    coalesce(max(ended), max(noted) FILTER (WHERE kind = 'diagnosis')) AS discharged,
    min(cell) FILTER (WHERE kind = 'admission') AS admission_type,
    min(insurance) AS insurance,
    min(marital_status) AS marital_status,
    min(race) AS race,
    min(provider) AS provider
FROM members
WHERE subject_id IS NOT NULL
GROUP BY subject_id, visit_id;
