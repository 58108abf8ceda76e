-- The codes that models see: distinct, within the window, not hidden, and thinned at
-- random to the number that the matched set keeps.
--
-- They are numbered afresh, latest stay first and then as coded, so that no gap shows
-- where a code was taken out.
WITH visible AS (
    SELECT
        cohort.protocol,
        cohort.variant,
        cohort.kept_codes,
        coded.subject_id,
        coded.icd_version,
        coded.code,
        min(coalesce(coded.position, 999999) - 1000000 * coded.visit_number::BIGINT) AS place
    FROM coded
    INNER JOIN cohort
        ON coded.subject_id = cohort.subject_id AND coded.visit_number <= cohort.visits_in_window
    WHERE NOT coded.hidden
    GROUP BY ALL
),

kept AS (
    SELECT *
    FROM visible
    QUALIFY
        row_number() OVER (
            PARTITION BY subject_id
            ORDER BY md5_number(concat_ws(':', getvariable('seed'), subject_id, icd_version, code))
        ) <= kept_codes
)

SELECT
    protocol,
    variant,
    subject_id,
    row_number() OVER (
        PARTITION BY subject_id ORDER BY place, icd_version, code
    )::INTEGER AS position,
    icd_version,
    code
FROM kept
ORDER BY subject_id, position;
