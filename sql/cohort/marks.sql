-- What each patient's whole record says, whether by a code or by the job's own SELECT.
--
-- case_visit and control_visit are the first stays that put the patient in that arm.
WITH events AS (
    SELECT
        diagnoses.subject_id,
        diagnoses.visit_id,
        code_roles.makes_case,
        code_roles.makes_control,
        code_roles.bars_control,
        code_roles.includes,
        code_roles.excludes
    FROM diagnoses
    INNER JOIN code_roles
        ON diagnoses.icd_version = code_roles.icd_version AND diagnoses.code = code_roles.code
    UNION ALL
    SELECT
        subject_id,
        visit_id,
        role = 'cases' AS makes_case,
        FALSE AS makes_control,
        FALSE AS bars_control,
        role = 'include' AS includes,
        role = 'exclude' AS excludes
    FROM selected
)

SELECT
    patients.subject_id,
    patients.sex,
    patients.anchor_age,
    coalesce(bool_or(events.makes_case), FALSE) AS is_case,
    min(timeline.visit_number) FILTER (WHERE events.makes_case) AS case_visit,
    min(timeline.visit_number) FILTER (WHERE events.makes_control) AS control_visit,
    coalesce(bool_or(events.bars_control), FALSE) AS barred,
    coalesce(bool_or(events.includes), FALSE) AS included,
    coalesce(bool_or(events.excludes), FALSE) AS excluded
FROM patients
LEFT JOIN events ON patients.subject_id = events.subject_id
LEFT JOIN timeline
    ON events.subject_id = timeline.subject_id AND events.visit_id = timeline.visit_id
GROUP BY ALL;
