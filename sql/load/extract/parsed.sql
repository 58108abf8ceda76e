-- `written` with types. An age is in completed years, and a capped one such as 90+ or >89 is 90.
WITH numbers AS (
    SELECT
        *,
        regexp_extract(
            lower(age),
            '^(>|>=|≥)? *\+?(\d+(?:[.,]\d+)?(?:e[-+]?\d+)?) *\+? *([a-z]*)$',
            ['above', 'amount', 'unit']
        ) AS said
    FROM written
)

SELECT
    numbers.* EXCLUDE (sex, age, admitted, discharged, born, died),
    -- A spreadsheet's last row is no patient.
    to_id(if(lower(numbers.patient) SIMILAR TO '(grand )?total:?|sum', NULL, numbers.patient))
        AS subject_id,
    to_id(numbers.visit) AS visit_key,
    numbers.sex AS written_sex,
    coalesce(sexes.meaning, to_sex(numbers.sex)) AS sex,
    numbers.age IS NOT NULL AND units.per_year IS NULL AS lacks_unit,
    try_cast(
        floor(
            (
                try_cast(replace(numbers.said['amount'], ',', '.') AS DOUBLE)
                + (numbers.said['above'] = '>')::INTEGER
            ) / units.per_year
        ) AS INTEGER
    ) AS age,
    admissions.reading AS admitted,
    discharges.reading AS discharged,
    coalesce(births.reading, try(make_date(numbers.birth_year::INTEGER, 1, 1))) AS born,
    deaths.reading AS died
FROM numbers
LEFT JOIN sexes ON lower(numbers.sex) = sexes.spelling
LEFT JOIN units
    ON coalesce(nullif(numbers.said['unit'], ''), lower(numbers.age_unit)) = units.spelling
LEFT JOIN dates AS admissions ON numbers.admitted = admissions.cell
LEFT JOIN dates AS discharges ON numbers.discharged = discharges.cell
LEFT JOIN dates AS births ON numbers.born = births.cell
LEFT JOIN dates AS deaths ON numbers.died = deaths.cell;
