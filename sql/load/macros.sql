-- noqa: disable=CP05
-- An ISO date or time. Anything else is refused: 01/02/03 has three readings.
CREATE MACRO to_time(raw) AS
CASE
    WHEN raw IS NULL THEN NULL
    WHEN try_cast(raw AS TIMESTAMP) >= TIMESTAMP '1000-01-01' THEN try_cast(raw AS TIMESTAMP)
    ELSE error('"' || raw || '" is not a date of the form 2110-01-31 or 2110-01-31 14:30:00')
END;

-- A cell without the spaces around it, or NULL if it marks a missing value.
CREATE MACRO tidy(raw) AS
CASE
    WHEN NOT list_contains(getvariable('missing'), lower(trim(raw, E' \t' || chr(160))))
        THEN trim(raw, E' \t' || chr(160))
END;

-- A number for a text, which is the same in every dataset and every DuckDB version.
CREATE MACRO hashed_id(raw) AS (md5_number(raw) >> 65)::BIGINT;

-- Any id as a number: itself if it is plainly one, so that 007 is not 7. pandas writes 7 as 7.0
-- in a column that has gaps, and a spreadsheet rounds long ids so that several become one.
CREATE MACRO to_id(raw) AS
CASE
    WHEN try_cast(raw AS BIGINT)::VARCHAR = raw THEN try_cast(raw AS BIGINT)
    WHEN regexp_full_match(raw, '[1-9]\d{0,14}\.0') THEN try_cast(raw AS BIGINT)
    WHEN regexp_full_match(raw, '-?\d([.,]\d+)?[eE]\+\d+')
        THEN error('its ids have been rounded to the form 1.2E+15, as spreadsheets do')
    ELSE hashed_id(raw)
END;

CREATE MACRO to_sex(raw) AS
CASE
    WHEN lower(rtrim(raw, '.')) IN ('f', 'female', 'woman') THEN 'F'
    WHEN lower(rtrim(raw, '.')) IN ('m', 'male', 'man') THEN 'M'
END;

-- The version that a name such as 9, ICD9CM or ICD-10-GM gives, and 0 for any other system.
CREATE MACRO to_version(raw) AS
CASE
    WHEN regexp_full_match(raw, '(?i)(ICD)?[-_/ ]*0?9([.,]0+)?[-_ ]?(CM)?') THEN 9
    WHEN regexp_full_match(raw, '(?i)(ICD|CIM)?[-_/ ]*10([.,]0+)?[-_ ]?(CM|GM|AM|CA|CN)?') THEN 10
    WHEN raw IS NOT NULL THEN 0
END::TINYINT;

-- A group's one value, or NULL if its rows disagree.
CREATE MACRO agreed(given) AS if(min(given) = max(given), min(given), NULL);
