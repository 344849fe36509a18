SELECT json_set('{"a":1}', '$.b.c', 2), json_insert('[1]', '$[#]', 2), json_replace('[1]', '$[0]', 'x'), json_remove('[1,2]', '$[0]');
