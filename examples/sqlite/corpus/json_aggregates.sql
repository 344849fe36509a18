WITH t(k, v) AS (VALUES('a',1),('b',NULL))
SELECT json_group_array(v), json_group_object(k, v) FROM t;
