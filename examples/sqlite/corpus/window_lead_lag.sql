WITH t(g, v) AS (VALUES(1,1),(1,2),(2,3))
SELECT lag(v) OVER (PARTITION BY g ORDER BY v), lead(v,2,0) OVER (ORDER BY v) FROM t;
