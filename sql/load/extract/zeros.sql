-- Signs that ICD-9 codes were stored as numbers, which turns 038.9 into 38.9 or 389, and 296.80
-- into 296.8. Real records have about one leading zero in 60 codes, and more trailing ones.
SELECT
    sum(times) FILTER (WHERE regexp_full_match(written, '[1-9]\d?(\.\d+)?')) AS short_codes,
    count_if(fits_9 AND NOT fits_10) > 0 AS has_icd9,
    sum(times) FILTER (WHERE regexp_full_match(written, '\d+')) > 500
    AND count_if(written LIKE '0%' AND fits_9) = 0 AS no_leading_zero,
    sum(times) FILTER (WHERE regexp_full_match(written, '\d+\.\d+')) > 100
    AND count_if(regexp_full_match(written, '\d+\.\d*0')) = 0 AS no_trailing_zero
FROM spellings;
