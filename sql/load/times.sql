-- Each distinct cell of `date_cells` as a time, read with the day first and with the month first.
-- The two agree where the year comes first or the month is a word. A year needs four digits.
WITH distinct_cells AS (
    SELECT DISTINCT cell FROM date_cells
    WHERE cell IS NOT NULL
),

cells AS (
    SELECT
        cell,
        CASE
            WHEN cell LIKE '0%' THEN NULL
            WHEN cell LIKE '____-__-__' OR cell LIKE '____-__-__ __:__:__'
                THEN try_cast(cell AS TIMESTAMP)
        END AS plain
    FROM distinct_cells
),

halves AS (
    SELECT
        cell,
        regexp_extract(
            upper(replace(replace(cell, chr(160), ' '), chr(8239), ' ')),
            '^(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*[.,]* )?(.*?)'
            || '(?:[ ,T:]+(\d\d?:\d\d(?::\d\d)?)(?:[.,]\d+)? *([AP]M)? *(?:Z|UTC|[-+][\d:]+)?)?$',
            ['day', 'clock', 'noon']
        ) AS half
    FROM cells
    WHERE plain IS NULL
),

worded AS (
    SELECT
        cell,
        array_to_string(
            regexp_extract_all(
                regexp_replace(
                    regexp_replace(half['day'], '^(\d{4})(\d\d)(\d\d)$', '\1 \2 \3'),
                    '(\d)(?:ST|ND|RD|TH)\b|(SEP)T\b',
                    '\1\2',
                    'g'
                ),
                '\d+|[^-/.,\s\d]+'
            ),
            ' '
        ) AS words,
        try_strptime(
            trim(coalesce(nullif(half['clock'], ''), '0:00') || ' ' || half['noon']),
            ['%H:%M', '%H:%M:%S', '%I:%M %p', '%I:%M:%S %p']
        )::TIME AS clock
    FROM halves
),

readings AS (
    SELECT
        cell,
        clock,
        try_strptime(
            words, ['%Y %m %d', '%Y %b %d', '%d %b %Y', '%d %B %Y', '%b %d %Y', '%B %d %Y']
        )::DATE AS clear,
        try_strptime(words, '%d %m %Y')::DATE AS day_first,
        try_strptime(words, '%m %d %Y')::DATE AS month_first
    FROM worded
    WHERE regexp_matches(words, '\b[1-9]\d{3}\b')
)

SELECT
    cells.cell,
    coalesce(cells.plain, coalesce(readings.clear, readings.day_first) + readings.clock)
        AS day_first,
    coalesce(cells.plain, coalesce(readings.clear, readings.month_first) + readings.clock)
        AS month_first
FROM cells
LEFT JOIN readings ON cells.cell = readings.cell;
