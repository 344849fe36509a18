CREATE TABLE t(a, b DEFAULT 1);
SELECT name FROM pragma_table_info('t') WHERE dflt_value NOTNULL;
