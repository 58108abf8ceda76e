-- One row per subject with a birth, a sex, a stay or a diagnosis.
SELECT
    subject_id,
    min(source_subject_id) AS source_subject_id,
    agreed(CASE WHEN kind = 'sex' THEN to_sex(cell) END) AS sex,
    min(noted) FILTER (WHERE kind = 'birth') AS born,
    min(noted) FILTER (WHERE kind = 'death') AS died
FROM events
WHERE subject_id IS NOT NULL
GROUP BY subject_id;
