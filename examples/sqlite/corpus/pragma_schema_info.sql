CREATE TABLE t(a INT PRIMARY KEY, b REFERENCES t);
PRAGMA table_info(t); PRAGMA index_list(t); PRAGMA foreign_key_list(t); PRAGMA table_list;
