-- The dated entries that name no stay. Each joins the patient's latest stay that had begun, if
-- that had not ended before the entry's day. Otherwise its day becomes a stay.
WITH loose AS (
    SELECT
        *,
        -- A date with no time may mean any time of that day.
        if(noted = noted::DATE, noted + INTERVAL '23:59:59', noted) AS latest
    FROM entries
    WHERE visit_id IS NULL AND noted IS NOT NULL AND subject_id IS NOT NULL
),

spans AS (
    SELECT
        subject_id,
        admitted,
        max({ 'ended': greatest(admitted, discharged)::DATE, 'visit_id': visit_id }) AS longest
    FROM stays
    WHERE subject_id IN (SELECT loose.subject_id FROM loose)
    GROUP BY subject_id, admitted
),

joined AS (
    SELECT
        loose.* EXCLUDE (visit_id),
        if(loose.noted::DATE <= spans.longest['ended'], spans.longest['visit_id'], NULL) AS visit_id
    FROM loose
    ASOF LEFT JOIN spans ON loose.subject_id = spans.subject_id AND loose.latest >= spans.admitted
)

SELECT
    * EXCLUDE (visit_id, latest),
    visit_id IS NULL AS is_alone,
    coalesce(visit_id, hashed_id(subject_id || ' on ' || noted::DATE)) AS visit_id
FROM joined;
