WITH t(v) AS (VALUES(1),(2),(6))
SELECT first_value(v) OVER w, nth_value(v,2) OVER w FROM t WINDOW w AS (ORDER BY v RANGE 2 PRECEDING);
