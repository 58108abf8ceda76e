-- Macros for matching diagnosis codes, in every SQL session and in a job's SQL.
-- The linter takes a macro's parameters for types and for columns.
-- noqa: disable=CP05,RF03

-- A code as nosomap stores it: upper case, with no dot and no padding.
CREATE MACRO clean_code(raw) AS upper(replace(trim(raw), '.', ''));

-- Whether a stored code's first characters lie between two prefixes.
CREATE MACRO code_between(stored, first_code, last_code) AS
stored >= clean_code(first_code)
AND left(stored, length(clean_code(last_code))) <= clean_code(last_code);

-- Whether a stored code starts with any entry of a list: ['296.4', 'F20-F29'].
CREATE MACRO code_in(stored, entries) AS len(
    list_filter(
        list_transform(entries, lambda entry: string_split(entry, '-')),
        lambda ends: code_between(stored, ends[1], ends[-1])
    )
) > 0;

-- As code_in, with one list for each ICD version.
CREATE MACRO code_matches(revision, stored, icd9, icd10) AS
CASE revision
    WHEN 9 THEN code_in(stored, icd9::VARCHAR[])
    WHEN 10 THEN code_in(stored, icd10::VARCHAR[])
END;

-- Whether a code belongs to a preset. A misspelt preset is an error, not an empty result.
CREATE MACRO in_preset(revision, stored, wanted) AS
CASE
    WHEN wanted NOT IN (SELECT known.preset FROM main.presets AS known)
        THEN error('There is no preset ' || wanted || '. See: SELECT DISTINCT preset FROM presets')
    -- Renamed, so that a caller's icd_version still means the caller's column.
    ELSE EXISTS (
        SELECT 1
        FROM main.presets AS entry (_preset, _revision, _first, _last, _meaning)
        WHERE
            entry._preset = wanted
            AND entry._revision = revision
            AND code_between(stored, entry._first, entry._last)
    )
END;
