CREATE TABLE t(s);
CREATE INDEX i ON t(lower(s));
INSERT INTO t VALUES('Oak'),('FIR');
SELECT s FROM t WHERE lower(s)='fir';
REINDEX i;
