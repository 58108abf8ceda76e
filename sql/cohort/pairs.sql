-- One round of matching without reuse: new pairs of a case and a control's stay.
--
-- Each free control offers one stay, among those that some open place could take.
-- Within a stratum and age, places and offers pair off in the order of their lots.
-- Nearly full sets go first, since a set that stays short is dropped.
WITH filled AS (
    SELECT
        case_id,
        count(*) AS controls
    FROM pairs
    GROUP BY case_id
),

open_places AS (
    SELECT
        drawn_cases.subject_id AS case_id,
        drawn_cases.stratum,
        drawn_cases.patient_lot,
        drawn_cases.age + drawn_cases.direction * getvariable('age_gap') AS age,
        coalesce(filled.controls, 0) AS controls,
        unnest(range(coalesce(filled.controls, 0), getvariable('ratio'))) AS place
    FROM drawn_cases
    LEFT JOIN filled ON drawn_cases.subject_id = filled.case_id
),

places AS (
    SELECT
        *,
        row_number() OVER (
            PARTITION BY stratum, age
            ORDER BY controls DESC, patient_lot ASC, case_id ASC, place ASC
        ) AS turn
    FROM open_places
),

offered AS (
    SELECT eligible.*
    FROM eligible
    SEMI JOIN places ON eligible.stratum = places.stratum AND eligible.age = places.age
    ANTI JOIN pairs ON eligible.subject_id = pairs.subject_id
    WHERE NOT eligible.is_case
    QUALIFY row_number() OVER (PARTITION BY eligible.subject_id ORDER BY eligible.visit_lot) = 1
),

offers AS (
    SELECT
        *,
        row_number() OVER (PARTITION BY stratum, age ORDER BY patient_lot, subject_id) AS turn
    FROM offered
)

SELECT
    places.case_id,
    offers.subject_id,
    offers.visit_id
FROM places
INNER JOIN offers
    ON places.stratum = offers.stratum AND places.age = offers.age AND places.turn = offers.turn;
