-- Gives each patient the earliest recorded date of death.
UPDATE people SET died = deaths.died
FROM (
    SELECT
        to_id(person_id) AS subject_id,
        min(to_time(death_date)) AS died
    FROM raw_death
    GROUP BY ALL
) AS deaths
WHERE people.subject_id = deaths.subject_id;
