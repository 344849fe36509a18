CREATE TABLE t(a NOT NULL UNIQUE, b CHECK(b>0) REFERENCES t(a));
INSERT INTO t VALUES(1,2);
PRAGMA integrity_check; PRAGMA foreign_key_check;
