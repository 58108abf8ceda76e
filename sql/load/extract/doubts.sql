-- One row that counts what may be wrong with an extract's own columns.
WITH of_rows AS (
    SELECT
        sum(times) AS every_row,
        sum(times) FILTER (WHERE subject_id IS NULL) AS rows_of_nobody,
        sum(times) FILTER (WHERE lacks_unit AND age_unit IS NOT NULL) AS unknown_units,
        sum(times) FILTER (
            WHERE sex IS NULL
            AND NOT regexp_full_match(lower(written_sex), '[uxo?]|unk|unknown|other|not .*')
        ) AS unknown_sexes
    FROM parsed
),

by_patient AS (
    SELECT
        sum(times) AS times,
        min(sex) != max(sex) OR min(born) != max(born) AS disagrees,
        ltrim(lower(min(patient)), '0') AS bare_id
    FROM numbered
    GROUP BY subject_id
),

of_patients AS (
    SELECT
        sum(times) FILTER (WHERE disagrees) AS disagreeing_rows,
        count(*) > count(DISTINCT bare_id) AS alike_ids
    FROM by_patient
)

SELECT
    of_rows.*,
    of_patients.*
FROM of_rows, of_patients;
