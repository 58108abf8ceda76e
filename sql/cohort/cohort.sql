-- The matched cohort. Only full sets stay, so that every stratum has the same share of cases.
--
-- Hiding the case code leaves a hole in the count of codes, which models find. So everybody
-- in a set keeps as many codes as the member who has the fewest left.
WITH full_sets AS (
    SELECT
        subject_id,
        visit_id,
        row_number() OVER (ORDER BY patient_lot, subject_id) AS matched_set
    FROM drawn_cases
    WHERE subject_id IN (
        SELECT pairs.case_id FROM pairs
        GROUP BY pairs.case_id
        HAVING count(*) = getvariable('ratio')
    )
),

members AS (
    SELECT
        subject_id,
        visit_id,
        matched_set
    FROM full_sets
    UNION ALL
    SELECT
        pairs.subject_id,
        pairs.visit_id,
        full_sets.matched_set
    FROM pairs
    INNER JOIN full_sets ON pairs.case_id = full_sets.subject_id
)

SELECT
    members.subject_id,
    members.visit_id,
    candidates.is_case,
    members.matched_set,
    candidates.last_visit AS visits_in_window,
    candidates.code_count,
    if(
        getvariable('symmetric'),
        min(candidates.visible_codes) OVER (PARTITION BY members.matched_set),
        candidates.visible_codes
    ) AS kept_codes
FROM members
INNER JOIN candidates ON members.visit_id = candidates.visit_id
ORDER BY members.matched_set ASC, candidates.is_case DESC, members.subject_id ASC;
