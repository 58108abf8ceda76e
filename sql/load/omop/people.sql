-- 8507 and 8532 are the standard concepts for male and female. A birth with no month or day
-- counts from the first.
SELECT
    to_id(person_id) AS subject_id,
    coalesce(person_source_value, person_id) AS source_subject_id,
    CASE gender_concept_id
        WHEN '8507' THEN 'M'
        WHEN '8532' THEN 'F'
        ELSE to_sex(gender_source_value)
    END AS sex,
    coalesce(
        try(make_date(year_of_birth::INTEGER, month_of_birth::INTEGER, day_of_birth::INTEGER)),
        try(make_date(year_of_birth::INTEGER, month_of_birth::INTEGER, 1)),
        try(make_date(year_of_birth::INTEGER, 1, 1))
    ) AS born,
    race_source_value AS race
FROM raw_person;
