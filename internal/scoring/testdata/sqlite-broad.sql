-- Uses one of each kind of statement, and many functions.
PRAGMA foreign_keys = ON;
CREATE TABLE p(id INTEGER PRIMARY KEY AUTOINCREMENT, n TEXT COLLATE NOCASE UNIQUE, x REAL DEFAULT 1.5 CHECK (x > 0), g AS (x * 2));
CREATE TABLE c(a REFERENCES p ON DELETE CASCADE, b BLOB, PRIMARY KEY (a, b)) WITHOUT ROWID;
CREATE INDEX i ON p(lower(n), x DESC) WHERE x > 1;
CREATE VIEW v AS SELECT n, count(*) k FROM p LEFT JOIN c ON a = id GROUP BY n HAVING k > 0;
CREATE TRIGGER r AFTER INSERT ON p BEGIN INSERT INTO c VALUES (new.id, x'00ff'); END;
SAVEPOINT s;
INSERT INTO p(n) VALUES ('a'), ('b'), ('A') ON CONFLICT (n) DO UPDATE SET x = x + 1 RETURNING *;
UPDATE p SET n = n || k FROM (SELECT 1 k) WHERE id IN (SELECT a FROM c) OR n LIKE 'a%';
RELEASE s;
WITH RECURSIVE w(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM w LIMIT 9)
SELECT i, sum(i) OVER (ORDER BY i RANGE 2 PRECEDING), rank() OVER (), lag(i) OVER (PARTITION BY i % 2) FROM w ORDER BY 2 NULLS LAST;
SELECT DISTINCT n FROM v EXCEPT SELECT b FROM c FULL JOIN p ON a = id WHERE EXISTS (SELECT 1) ORDER BY 1;
SELECT printf('%5.2f %q %x', 1.0, 'a', 9), substr('héllo', -2), replace('aa', 'a', 'b'), trim(' a '), round(sqrt(2), 1), quote(x'01'),
  CAST('1e3' AS NUMERIC), CASE 1 WHEN 2 THEN 3 END, 'a' GLOB '[a-c]*', strftime('%j %W', '2020-02-29', '+1 month', 'weekday 1'),
  json_patch(json_set('{"a":[1]}', '$.b', 2), '{"a":null}'), (SELECT json_group_array(value) FROM json_tree('[1,{"x":2}]'));
ALTER TABLE p RENAME COLUMN n TO m;
ALTER TABLE c ADD COLUMN d;
ANALYZE;
EXPLAIN QUERY PLAN SELECT * FROM p, c WHERE id BETWEEN a AND 5;
DELETE FROM p WHERE id = 1;
PRAGMA integrity_check;
DROP VIEW v;
VACUUM;
