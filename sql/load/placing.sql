-- Puts the entries of `placed` into their stays.
DELETE FROM entries
WHERE visit_id IS NULL AND noted IS NOT NULL AND subject_id IS NOT NULL;

INSERT INTO entries BY NAME
SELECT * EXCLUDE (is_alone) FROM placed;

INSERT INTO stays BY NAME
SELECT
    subject_id,
    visit_id,
    min(noted) AS admitted,
    max(noted) AS discharged
FROM placed
WHERE is_alone
GROUP BY subject_id, visit_id;
