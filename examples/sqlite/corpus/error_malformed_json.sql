SELECT json_extract('{"a":[1,', '$.a');
