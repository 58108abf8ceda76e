-- What each distinct event code means here. MEDS fixes only the codes of birth and death; the
-- rest are the spellings of its converters for MIMIC and for OMOP.
WITH counted AS (
    SELECT
        code,
        count(*) AS times
    FROM raw_events
    GROUP BY code
),

split AS (
    SELECT
        *,
        regexp_extract(
            code,
            '(?i)^(DIAGNOSIS[/:]+)?(ICD[-_/]*(?:9|10)[-A-Z]*)?[/:]*(.*)$',
            ['diagnosis', 'system', 'rest']
        ) AS part,
        upper(regexp_extract(code, '^[^/:]*')) AS lead,
        nullif(regexp_extract(code, '^[^/:]*[/:]+(.*?)(//|$)', 1), '') AS detail
    FROM counted
),

versioned AS (
    SELECT
        *,
        to_version(nullif(part['system'], '')) AS stated
    FROM split
)

SELECT
    code,
    times,
    stated,
    part['rest'] AS cell,
    detail,
    CASE
        WHEN part['diagnosis'] != '' OR stated > 0 THEN 'diagnosis'
        WHEN lead = 'MEDS_BIRTH' THEN 'birth'
        WHEN lead = 'MEDS_DEATH' THEN 'death'
        WHEN lead IN ('GENDER', 'SEX') THEN 'sex'
        WHEN lead IN ('HOSPITAL_ADMISSION', 'ADMISSION') THEN 'admission'
        WHEN lead IN ('HOSPITAL_DISCHARGE', 'DISCHARGE') THEN 'discharge'
    END AS kind
FROM versioned;
