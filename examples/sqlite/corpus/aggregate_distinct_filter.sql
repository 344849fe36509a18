CREATE TABLE t(v);
INSERT INTO t VALUES(1),(1),(2),(5);
SELECT count(DISTINCT v), group_concat(v,'-') FILTER (WHERE v<5), min(v) FROM t;
