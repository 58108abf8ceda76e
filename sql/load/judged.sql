-- Each written code with its ICD version, or else with the reason why it cannot be used.
--
-- The version is the one that the source states, or else the only one that the code's shape fits.
-- Some V and E codes fit both. They take the version of their stay's other codes, or else that of
-- the whole dataset, if those have just one.
WITH shaped AS NOT MATERIALIZED (
    SELECT
        entries.subject_id,
        entries.visit_id,
        coalesce(entries.position + spellings.place - 1, entries.position, spellings.place)
            AS position,
        entries.stated,
        spellings.written,
        spellings.code,
        spellings.fits_9 OR spellings.fits_10 AS is_code,
        entries.stated IS NULL AND spellings.fits_9 AND spellings.fits_10 AS is_open,
        CASE
            WHEN spellings.fits_9 AND coalesce(entries.stated = 9, NOT spellings.fits_10) THEN 9
            WHEN spellings.fits_10 AND coalesce(entries.stated = 10, NOT spellings.fits_9) THEN 10
        END::TINYINT AS icd_version
    FROM entries
    LEFT JOIN spellings ON entries.cell = spellings.cell
),

of_stays AS (
    SELECT
        visit_id,
        min(icd_version) AS lowest,
        max(icd_version) AS highest,
        bool_or(is_open) AS is_needed
    FROM shaped
    GROUP BY visit_id
),

of_dataset AS (
    SELECT if(min(lowest) = max(highest), min(lowest), NULL) AS icd_version FROM of_stays
),

fallbacks AS (
    SELECT
        of_stays.visit_id,
        if(of_stays.lowest = of_stays.highest, of_stays.lowest, of_dataset.icd_version)
            AS icd_version
    FROM of_stays, of_dataset
    WHERE of_stays.is_needed
),

settled AS (
    SELECT
        shaped.* EXCLUDE (icd_version),
        if(shaped.is_open, fallbacks.icd_version, shaped.icd_version) AS icd_version
    FROM shaped
    LEFT JOIN fallbacks ON shaped.visit_id IS NOT DISTINCT FROM fallbacks.visit_id
)

SELECT
    subject_id,
    visit_id,
    position,
    icd_version,
    if(icd_version IS NULL, written, code) AS code,
    CASE
        WHEN subject_id IS NULL THEN 'no_patient'
        WHEN icd_version IS NOT NULL THEN NULL
        WHEN written IS NULL THEN 'no_code'
        WHEN stated = 0 OR NOT is_code THEN 'not_icd'
        WHEN is_open THEN 'either_version'
        ELSE 'other_version'
    END AS reason
FROM settled;
