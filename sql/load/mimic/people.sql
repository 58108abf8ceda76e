-- The patients file with declared types. MIMIC-IV gives anchors; MIMIC-III gives birth dates.
SELECT
    subject_id AS source_subject_id,
    subject_id::BIGINT AS subject_id,
    upper(gender) AS sex,
    anchor_age::INTEGER AS anchor_age,
    anchor_year::INTEGER AS anchor_year,
    anchor_year_group,
    -- The middle of a group such as '2008 - 2010'
    left(anchor_year_group, 4)::INTEGER + 1 AS real_anchor_year,
    to_time(dob) AS born,
    to_time(dod)::DATE AS died
FROM raw_patients;
