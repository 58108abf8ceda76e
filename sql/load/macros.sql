-- noqa: disable=CP05
-- An ISO date or time. Anything else is refused: 01/02/03 has three readings.
CREATE MACRO to_time(raw) AS
CASE
    WHEN raw IS NULL THEN NULL
    WHEN try_cast(raw AS TIMESTAMP) >= TIMESTAMP '1000-01-01' THEN try_cast(raw AS TIMESTAMP)
    ELSE error('"' || raw || '" is not a date of the form 2110-01-31 or 2110-01-31 14:30:00')
END;
