CREATE TABLE t(w, h, area AS (w*h) STORED, half AS (area/2.0));
INSERT INTO t VALUES(3,5);
UPDATE t SET w=4;
SELECT * FROM t;
