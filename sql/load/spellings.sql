-- Each distinct cell of codes: the code or codes in it, and the ICD versions that each could be of.
--
-- ICD-9 has three digits, V and two digits, or E000-E030 and E800-E999, and then the dot.
-- ICD-10 has a letter, a digit and one more character, and then the dot. Both may leave it out.
WITH titled AS (
    SELECT
        cell,
        upper(tidy(cell)) AS whole,
        count(*) AS times
    FROM entries
    GROUP BY cell
),

-- A title may follow a code after a dash or a colon, unless it could hide a second code.
cells AS (
    SELECT
        cell,
        times,
        if(
            regexp_matches(whole, '^[A-Z\d]\d[A-Z\d.]{1,6} *[-–:] *\pL{3}')
            AND NOT regexp_matches(whole, '[;,|/\s]([A-Z]\d\d|\d{3})'),
            regexp_extract(whole, '^[A-Z\d.]+'),
            whole
        ) AS written
    FROM titled
),

lists AS (
    SELECT
        cell,
        times,
        if(
            regexp_full_match(written, '([A-Z\d]\d[A-Z\d.]{1,6}([;,|\s]+|$))+'),
            regexp_extract_all(written, '[A-Z\d.]+'),
            -- Padding, the dagger and asterisk marks, and a decimal comma
            [replace(rtrim(written, '-*+!†'), ',', '.')]
        ) AS parts
    FROM cells
),

pieces AS (
    SELECT
        cell,
        times,
        unnest(parts) AS written,
        nullif(len(parts) > 1, FALSE) AS is_list,
        generate_subscripts(parts, 1) AS place
    FROM lists
)

SELECT
    cell,
    times,
    written,
    if(is_list, place, NULL)::INTEGER AS place,
    clean_code(written) AS code,
    regexp_full_match(
        written, '(\d{3}|V\d\d)\.?\d{0,2}|E(0[0-2]\d|030|[89]\d\d)\.?\d?'
    ) AS fits_9,
    regexp_full_match(written, '[A-Z]\d[A-Z\d]\.?[A-Z\d]{0,4}') AS fits_10
FROM pieces;
