WITH t(v) AS (VALUES(1),(2),(2),(9))
SELECT ntile(3) OVER w, percent_rank() OVER w, cume_dist() OVER w FROM t WINDOW w AS (ORDER BY v DESC);
