-- What the rows say of their patients and stays. A row per diagnosis repeats it many times, so
-- each distinct spelling is read once. `joint` finds its rows again.
WITH distinct_rows AS (
    SELECT
        * EXCLUDE (codes, position, icd_version, title),
        count(*) AS times
    FROM raw_rows
    GROUP BY ALL
)

SELECT
    joint,
    times,
    tidy(COLUMNS(* EXCLUDE (joint, times)))
FROM distinct_rows;
