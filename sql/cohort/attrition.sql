-- How many patients each step removed, and how many remain after it.
WITH removed AS (
    SELECT
        steps.step,
        steps.reason,
        count(*) FILTER (WHERE exclusions.is_case) AS cases_removed,
        count(*) FILTER (WHERE NOT exclusions.is_case) AS controls_removed
    FROM steps
    LEFT JOIN exclusions ON steps.step = exclusions.step
    WHERE steps.applies
    GROUP BY ALL
),

everybody AS (
    SELECT
        count(DISTINCT subject_id) FILTER (WHERE is_case) AS cases,
        count(DISTINCT subject_id) FILTER (WHERE NOT is_case) AS controls
    FROM candidates
)

SELECT
    removed.step,
    removed.reason,
    removed.cases_removed,
    removed.controls_removed,
    (everybody.cases - sum(removed.cases_removed) OVER so_far)::BIGINT AS cases,
    (everybody.controls - sum(removed.controls_removed) OVER so_far)::BIGINT AS controls
FROM removed, everybody
WINDOW so_far AS (ORDER BY removed.step)
ORDER BY removed.step;
