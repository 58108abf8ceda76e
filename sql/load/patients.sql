-- One row per patient. Outside MIMIC-IV, the first stay stands in for the anchor.
WITH first_stays AS (
    SELECT
        subject_id,
        min(age) AS age,
        year(min(admitted))::INTEGER AS admitted_in
    FROM visits
    WHERE
        subject_id IN (
            SELECT unanchored.subject_id FROM people AS unanchored
            WHERE unanchored.anchor_year IS NULL
        )
    GROUP BY subject_id
)

SELECT
    people.subject_id,
    people.sex,
    coalesce(people.anchor_age, first_stays.age) AS anchor_age,
    coalesce(people.anchor_year, first_stays.admitted_in) AS anchor_year,
    people.anchor_year_group,
    people.died,
    people.source_subject_id
FROM people
LEFT JOIN first_stays ON people.subject_id = first_stays.subject_id;
