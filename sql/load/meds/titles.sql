-- The descriptions of the diagnoses, from the dataset's table of codes.
SELECT
    kinds.stated,
    kinds.cell,
    raw_codes.description AS title
FROM raw_codes
INNER JOIN kinds ON raw_codes.code = kinds.code
WHERE kinds.kind = 'diagnosis';
