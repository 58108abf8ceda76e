-- The stays that pass every rule, each with its matching stratum and its lots.
--
-- Counts match exactly while they are small (2 earlier stays, 20 codes), then in bands:
-- stays by doublings, codes by steps of a fifth. The codes are counted before hiding.
-- The period is the three-year group of the estimated real year.
--
-- Lots come from md5, which is the same in every DuckDB version and for any row order.
WITH lots AS (
    SELECT
        subject_id,
        md5_number(getvariable('seed') || subject_id) AS bits
    FROM candidates
    WHERE failed_step IS NULL
    GROUP BY subject_id
)

SELECT
    stays.subject_id,
    stays.visit_id,
    stays.is_case,
    if(list_contains(getvariable('match_keys'), 'age'), stays.age, 0) AS age,
    dense_rank() OVER (
        ORDER BY
            if(list_contains(getvariable('match_keys'), 'sex'), stays.sex, NULL),
            if(list_contains(getvariable('match_keys'), 'anchor_age'), stays.anchor_age, NULL),
            if(list_contains(getvariable('match_keys'), 'month'), stays.month_admitted, NULL),
            if(list_contains(getvariable('match_keys'), 'icd_version'), stays.icd_version, NULL),
            if(
                list_contains(getvariable('match_keys'), 'period'),
                floor((stays.real_year - 2008) / 3),
                NULL
            ),
            if(
                list_contains(getvariable('match_keys'), 'earlier_visits'),
                if(stays.earlier_visits = 0, -1, ceil(log2(greatest(stays.earlier_visits, 1)))),
                NULL
            ),
            if(
                list_contains(getvariable('match_keys'), 'code_count'),
                least(stays.code_count, 20)
                + ceil(ln(greatest(stays.code_count, 20) / 20) / ln(1.2)),
                NULL
            )
    ) AS stratum,
    (lots.bits >> 64)::UBIGINT AS patient_lot,
    -- Turns the patient's stays by a random amount, so that each is as likely to come first.
    (
        lots.bits % 4294967296
        + row_number() OVER (PARTITION BY stays.subject_id ORDER BY stays.visit_id)
    )::BIGINT % count(*) OVER (PARTITION BY stays.subject_id) AS visit_lot
FROM candidates AS stays
INNER JOIN lots ON stays.subject_id = lots.subject_id
WHERE stays.failed_step IS NULL;
