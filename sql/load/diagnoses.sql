-- One row per diagnosis that can be used.
SELECT * EXCLUDE (reason)
FROM judged
WHERE reason IS NULL;
