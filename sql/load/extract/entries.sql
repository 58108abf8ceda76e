-- One row per cell of codes. With several columns of codes, a code's position is its column's,
-- and an empty cell is no diagnosis.
WITH joints AS (
    SELECT DISTINCT
        joint,
        subject_id,
        visit_id
    FROM numbered
),

cells AS (
    SELECT
        joints.subject_id,
        joints.visit_id,
        len(raw_rows.codes) > 1 AS is_wide,
        try_cast(raw_rows.position AS SMALLINT) AS position,
        raw_rows.icd_version,
        generate_subscripts(raw_rows.codes, 1) AS place,
        unnest(raw_rows.codes) AS cell
    FROM raw_rows
    INNER JOIN joints ON raw_rows.joint = joints.joint
)

SELECT
    cells.subject_id,
    cells.visit_id,
    if(cells.is_wide, cells.place, cells.position) AS position,
    versions.stated,
    cells.cell
FROM cells
LEFT JOIN versions ON cells.icd_version = versions.icd_version
WHERE NOT cells.is_wide OR cells.cell IS NOT NULL;
