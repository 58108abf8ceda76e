-- Each patient's stays, numbered in the order in which their diagnoses became known.
--
-- That is at discharge, so a stay that overlaps the index stay and ends after it comes
-- later. A stay with no discharge, or one that ends before it begins, counts at admission.
SELECT
    *,
    greatest(admitted, discharged) AS known,
    row_number() OVER (
        PARTITION BY subject_id
        ORDER BY greatest(admitted, discharged) NULLS LAST, admitted ASC, visit_id ASC
    )::INTEGER AS visit_number
FROM visits;
