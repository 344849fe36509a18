CREATE TABLE t(a, b);
INSERT INTO t VALUES(1,2),(2,1);
UPDATE t SET (a,b)=(b,a) WHERE (a,b)>(1,5);
SELECT (1,2) IN (SELECT a, b FROM t);
