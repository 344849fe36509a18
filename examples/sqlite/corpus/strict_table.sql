CREATE TABLE t(a INT, b TEXT, c ANY) STRICT;
INSERT INTO t VALUES('12', 5, x'01');
SELECT typeof(a), typeof(b), typeof(c) FROM t;
