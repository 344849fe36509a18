PRAGMA encoding='UTF-16be';
CREATE TABLE t(s);
INSERT INTO t VALUES('é€😀'),('12');
SELECT upper(s), s+1, hex(s) FROM t ORDER BY s;
