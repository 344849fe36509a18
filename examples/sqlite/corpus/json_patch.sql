SELECT json_patch('{"a":{"x":1},"b":2}', '{"a":{"y":true},"b":null}');
