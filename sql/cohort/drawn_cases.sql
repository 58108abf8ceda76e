-- The cases to match: all eligible ones, or a random draw up to the cap.
SELECT
    *,
    -- Which side of the caliper a case tries first, so that controls are no older on average
    if(patient_lot % 2 = 0, 1, -1) AS direction
FROM eligible
WHERE is_case
QUALIFY
    getvariable('max_cases') IS NULL
    OR row_number() OVER (ORDER BY patient_lot, subject_id) <= getvariable('max_cases');
