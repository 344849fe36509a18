WITH t(v) AS (VALUES(5),(5),(7))
SELECT row_number() OVER w, rank() OVER w, dense_rank() OVER w FROM t WINDOW w AS (ORDER BY v);
