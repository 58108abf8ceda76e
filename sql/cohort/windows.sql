-- For each stay, the history that a model would see if it were the index stay.
--
-- A history is the distinct codes of stays 1 to last_visit:
--   through_index  the stay itself and earlier ones
--   before_index   the stays that had ended when it began
--   all            every stay, later ones too
WITH first_coded AS (
    SELECT
        subject_id,
        hidden,
        min(visit_number) AS visit_number
    FROM coded
    GROUP BY subject_id, icd_version, code, hidden
),

new_codes AS (
    SELECT
        subject_id,
        visit_number,
        count(*) AS every,
        count(*) FILTER (WHERE NOT hidden) AS visible
    FROM first_coded
    GROUP BY ALL
),

totals AS (
    SELECT
        subject_id,
        visit_number,
        sum(every) OVER so_far AS code_count,
        sum(visible) OVER so_far AS visible_codes
    FROM new_codes
    WINDOW so_far AS (PARTITION BY subject_id ORDER BY visit_number)
),

endings AS (
    SELECT
        subject_id,
        known,
        max(visit_number) AS visit_number
    FROM timeline
    WHERE getvariable('history_window') = 'before_index'
    GROUP BY ALL
),

bounded AS (
    SELECT
        timeline.*,
        CASE getvariable('history_window')
            WHEN 'through_index' THEN timeline.visit_number
            WHEN 'before_index'
                THEN least(coalesce(endings.visit_number, 0), timeline.visit_number - 1)
            ELSE count(*) OVER (PARTITION BY timeline.subject_id)
        END::INTEGER AS last_visit
    FROM timeline
    ASOF LEFT JOIN endings
        ON timeline.subject_id = endings.subject_id AND timeline.admitted >= endings.known
),

versions AS (
    SELECT
        subject_id,
        visit_number,
        max(icd_version) AS icd_version
    FROM coded
    GROUP BY ALL
)

SELECT
    bounded.*,
    versions.icd_version,
    least(bounded.last_visit, bounded.visit_number - 1) AS earlier_visits,
    coalesce(totals.code_count, 0)::INTEGER AS code_count,
    coalesce(totals.visible_codes, 0)::INTEGER AS visible_codes
FROM bounded
LEFT JOIN versions
    ON bounded.subject_id = versions.subject_id AND bounded.visit_number = versions.visit_number
ASOF LEFT JOIN totals
    ON bounded.subject_id = totals.subject_id AND bounded.last_visit >= totals.visit_number;
