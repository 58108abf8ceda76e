-- Table 1, before and after matching, with standardised mean differences (Austin 2009):
-- the difference of means over the root of the two arms' average variance.
--
-- Before matching, each eligible control is described at one random stay. A row with a
-- level is a share; one without is a mean.
WITH described AS (
    SELECT
        'eligible' AS sample,
        visit_id,
        NULL::INTEGER AS kept_codes
    FROM eligible
    WHERE visit_lot = 0
    UNION ALL
    SELECT
        'matched' AS sample,
        visit_id,
        kept_codes
    FROM cohort
),

people AS (
    SELECT
        described.sample,
        candidates.*,
        coalesce(described.kept_codes, candidates.visible_codes) AS kept_codes
    FROM described
    INNER JOIN candidates ON described.visit_id = candidates.visit_id
),

measures AS (
    SELECT
        sample,
        is_case,
        unnest([1, 3, 5, 6, 7, 8]) AS place,
        unnest([
            'Age', 'Estimated year', 'Earlier stays', 'Diagnoses before hiding',
            'Diagnoses that models see', 'Days in hospital'
        ]) AS characteristic,
        unnest([
            age, real_year, earlier_visits, code_count, kept_codes, days_in_hospital
        ])::DECIMAL(18, 4) AS amount
    FROM people
),

-- Sums of decimals are exact, so the order of the rows cannot change a digit.
means AS (
    SELECT
        sample,
        is_case,
        place,
        characteristic,
        NULL::VARCHAR AS level,
        count(*) AS patients,
        sum(amount) / count(*) AS mean,
        greatest(sum(amount::DECIMAL(38, 4) * amount) - sum(amount) ** 2 / count(*), 0)
        / greatest(count(*) - 1, 1) AS variance
    FROM measures
    WHERE amount IS NOT NULL
    GROUP BY sample, is_case, place, characteristic
),

categories AS (
    SELECT
        sample,
        is_case,
        unnest([2, 4, 9, 10, 11, 12]) AS place,
        unnest([
            'Sex', 'ICD version', 'Admission type', 'Insurance', 'Marital status', 'Race'
        ]) AS characteristic,
        unnest([
            sex, icd_version::VARCHAR, admission_type, insurance, marital_status, race
        ]) AS level
    FROM people
),

counted AS (
    SELECT
        sample,
        is_case,
        place,
        characteristic,
        level,
        count(*) AS patients
    FROM categories
    WHERE level IS NOT NULL
    GROUP BY ALL
),

arms AS (
    SELECT
        sample,
        is_case,
        count(*) AS patients
    FROM people
    GROUP BY ALL
),

shares AS (
    SELECT
        counted.*,
        counted.patients / arms.patients AS mean,
        counted.patients / arms.patients * (1 - counted.patients / arms.patients) AS variance
    FROM counted
    INNER JOIN arms ON counted.sample = arms.sample AND counted.is_case = arms.is_case
),

by_arm AS (
    SELECT * FROM means
    UNION ALL
    SELECT * FROM shares
),

side_by_side AS (
    SELECT
        sample,
        place,
        characteristic,
        level,
        sum(if(is_case, patients, 0))::BIGINT AS cases,
        sum(if(is_case, mean, 0)) AS case_mean,
        sqrt(sum(if(is_case, variance, 0))) AS case_sd,
        sum(if(is_case, 0, patients))::BIGINT AS controls,
        sum(if(is_case, 0, mean)) AS control_mean,
        sqrt(sum(if(is_case, 0, variance))) AS control_sd
    FROM by_arm
    GROUP BY ALL
)

SELECT
    *,
    if(
        case_mean = control_mean,
        0,
        (case_mean - control_mean) / nullif(sqrt((case_sd ** 2 + control_sd ** 2) / 2), 0)
    ) AS smd
FROM side_by_side
ORDER BY sample, place, level;
