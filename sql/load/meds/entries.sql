-- MEDS keeps no order among the events of one time, so a diagnosis has no position.
SELECT
    subject_id,
    visit_id,
    noted,
    stated,
    cell
FROM events
WHERE kind = 'diagnosis';
