PRAGMA auto_vacuum=INCREMENTAL;
CREATE TABLE t(b);
INSERT INTO t VALUES(zeroblob(12000)),(hex(zeroblob(3000)));
DELETE FROM t WHERE rowid=1;
PRAGMA incremental_vacuum;
SELECT length(b) FROM t;
