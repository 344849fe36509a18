CREATE TEMP TABLE t AS SELECT 1 AS a, 'x' AS "b c", CAST(2 AS REAL) AS [d];
SELECT sql FROM sqlite_temp_schema;
