-- What was written in the place of a diagnosis and could not be used, and how often.
SELECT
    reason,
    code AS written,
    count(*) AS times
FROM judged
WHERE reason IS NOT NULL
GROUP BY ALL
ORDER BY reason ASC, times DESC, written ASC;
