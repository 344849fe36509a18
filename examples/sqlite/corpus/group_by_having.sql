CREATE TABLE t(g, v);
INSERT INTO t VALUES('a',1),('a',2.5),('b',NULL);
SELECT g, count(*), sum(v), avg(v), total(v) FROM t GROUP BY g HAVING count(v)>0;
