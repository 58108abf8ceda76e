-- One row per coded diagnosis. A code is text, and means something only with its version.
SELECT * REPLACE (if(getvariable('is_clean'), code, clean_code(code)) AS code)
FROM typed_diagnoses;
