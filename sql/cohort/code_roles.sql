-- What each listed code does. A code of the control group does not bar a control.
--
-- Every code here is hidden from every model. That goes for an inclusion code too:
-- thinning could take it from a control, and its absence would give the control away.
SELECT
    icd_version,
    code,
    bool_or(role = 'cases') AS makes_case,
    bool_or(role = 'controls') AS makes_control,
    bool_or(role = 'related') AND NOT bool_or(role = 'controls') AS bars_control,
    bool_or(role = 'include') AS includes,
    bool_or(role = 'exclude') AS excludes
FROM code_lists
WHERE role != 'related' OR getvariable('bar_related')
GROUP BY ALL;
