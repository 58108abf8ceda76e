-- Every stay that could be an index stay, and the first rule that it fails.
--
-- A case has one: the first stay that makes the patient a case. So has a control when the
-- job names a control group. Any stay of any other control will do. A patient with none
-- still gets a row, so that attrition counts everybody.
SELECT
    marks.subject_id,
    windows.visit_id,
    marks.is_case,
    marks.sex,
    marks.anchor_age,
    windows.age,
    windows.real_year,
    date_trunc('month', windows.admitted)::DATE AS month_admitted,
    windows.icd_version,
    windows.earlier_visits,
    windows.last_visit,
    windows.code_count,
    windows.visible_codes,
    greatest(epoch(windows.known - windows.admitted) / 86400, 0) AS days_in_hospital,
    windows.admission_type,
    windows.insurance,
    windows.marital_status,
    windows.race,
    CASE
        WHEN windows.visit_id IS NULL THEN 1
        WHEN getvariable('has_controls') AND NOT marks.is_case AND marks.control_visit IS NULL
            THEN 2
        WHEN windows.age IS NULL THEN 3
        WHEN windows.age < getvariable('min_age') OR windows.age > getvariable('max_age') THEN 3
        WHEN coalesce(marks.sex, '') != getvariable('sex') THEN 4
        WHEN getvariable('has_include') AND NOT marks.included THEN 5
        WHEN marks.excluded THEN 6
        WHEN marks.barred AND NOT marks.is_case THEN 7
        WHEN windows.earlier_visits < getvariable('min_earlier_visits') THEN 8
        WHEN windows.visible_codes < getvariable('min_codes') THEN 9
    END AS failed_step
FROM marks
LEFT JOIN windows
    ON
        marks.subject_id = windows.subject_id
        AND windows.visit_number = CASE
            WHEN marks.is_case THEN marks.case_visit
            ELSE coalesce(marks.control_visit, windows.visit_number)
        END;
