-- One row per hospital stay.
--
-- age        As the source gives it, or else in completed years since birth.
--            MIMIC-IV: the anchor age, moved by the years since the anchor year.
--            MIMIC-III shifts the births of patients over 89 by 300 years; they get 91,
--            as in MIMIC-IV.
-- real_year  The calendar year. Where each patient's dates are shifted by a different offset,
--            it is estimated from MIMIC-IV's anchors, and is otherwise unknown.
WITH aged AS (
    SELECT
        stays.* EXCLUDE (age, race),
        coalesce(stays.race, people.race) AS race,
        CASE
            WHEN stays.age IS NOT NULL THEN stays.age
            WHEN people.born IS NULL
                THEN people.anchor_age + year(stays.admitted) - people.anchor_year
            WHEN year(stays.admitted) - year(people.born) BETWEEN 299 AND 320 THEN 91
            WHEN people.born <= stays.admitted
                THEN date_sub('year', people.born, stays.admitted::DATE)
        END::INTEGER AS age,
        coalesce(
            people.real_anchor_year + year(stays.admitted) - people.anchor_year,
            if(getvariable('shifted'), NULL, year(stays.admitted))
        )::INTEGER AS real_year
    FROM stays
    LEFT JOIN people ON stays.subject_id = people.subject_id
)

SELECT
    subject_id,
    visit_id,
    admitted,
    discharged,
    if(age BETWEEN 0 AND 130, age, NULL) AS age,
    real_year,
    admission_type,
    insurance,
    marital_status,
    race,
    died_in_hospital,
    provider,
    source_visit_id
FROM aged;
