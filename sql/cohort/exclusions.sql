-- Why each patient outside the cohort left. A control with several stays leaves at the
-- last step that any of them reached.
WITH furthest AS (
    SELECT
        subject_id,
        is_case,
        max(
            coalesce(
                failed_step,
                if(
                    is_case AND subject_id NOT IN (SELECT drawn_cases.subject_id FROM drawn_cases),
                    10,
                    11
                )
            )
        ) AS step
    FROM candidates
    WHERE subject_id NOT IN (SELECT cohort.subject_id FROM cohort)
    GROUP BY subject_id, is_case
)

SELECT
    furthest.subject_id,
    furthest.is_case,
    furthest.step,
    steps.reason
FROM furthest
INNER JOIN steps ON furthest.step = steps.step
ORDER BY furthest.subject_id;
