-- noqa: disable=CP05
-- The cells of an omics matrix as numbers. A cell that is neither a value nor a known mark for
-- a missing one stops the load. DuckDB evaluates each later branch only where it is needed.
CREATE OR REPLACE MACRO no_value(cell, feature_id, sample_id) AS
CASE
    WHEN cell IS NULL OR list_contains(getvariable('missing'), lower(trim(cell))) THEN NULL
    ELSE error(concat(
        'the value of ', feature_id, ' for ', sample_id, ' is "', left(cell, 40), '"'
    ))::DOUBLE
END;

CREATE OR REPLACE MACRO to_number(cell, feature_id, sample_id) AS
coalesce(
    try_cast(cell AS DOUBLE),
    -- A typeset minus sign, and the unbreakable spaces that group thousands in French.
    try_cast(translate(cell, chr(8722) || chr(160) || chr(8239), '-') AS DOUBLE),
    no_value(cell, feature_id, sample_id)
);

-- A call is its number of B alleles.
CREATE OR REPLACE MACRO to_call(cell, feature_id, sample_id) AS
CASE
    WHEN cell = 'AA' THEN 0::DOUBLE
    WHEN cell = 'AB' THEN 1
    WHEN cell = 'BB' THEN 2
    ELSE coalesce(
        [0, 1, 1, 2][list_position(['AA', 'AB', 'BA', 'BB'], upper(trim(cell)))],
        no_value(cell, feature_id, sample_id)
    )
END;
