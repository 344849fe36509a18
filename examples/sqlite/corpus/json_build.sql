SELECT json_object('a', json_array(1, 2.5, NULL), 'q', 'say "hi"'), json_quote('x');
