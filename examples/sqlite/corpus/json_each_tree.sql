SELECT key, value FROM json_each('[3,4]');
SELECT fullkey, type, atom, path FROM json_tree('{"a":{"b":[1]}}');
