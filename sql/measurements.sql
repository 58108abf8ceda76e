-- An omics dataset's values in long form: one row per feature and sample, missing ones too.
WITH sample_columns AS (
    SELECT
        sample_id,
        's' || (row_number() OVER () - 1) AS sample_column
    FROM samples
),

cells AS (
    SELECT *
    FROM matrix
    UNPIVOT INCLUDE NULLS (value FOR sample_column IN (COLUMNS('^s[0-9]+$')))
)

SELECT
    cells.feature_id,
    sample_columns.sample_id,
    cells.value
FROM cells
INNER JOIN sample_columns ON cells.sample_column = sample_columns.sample_column;
