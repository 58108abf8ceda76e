-- The code presets. A code belongs to a row when its first characters lie
-- between first_prefix and last_prefix.
SELECT
    preset,
    icd_version::TINYINT AS icd_version,
    first_prefix,
    last_prefix,
    meaning
FROM read_csv(getvariable('presets_file'), header = TRUE, all_varchar = TRUE);
