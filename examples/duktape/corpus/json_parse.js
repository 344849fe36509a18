JSON.parse('{"a": [1, -2.5e3, true, null], "b": {"c": "\\u0041\\n"}}').b.c;
