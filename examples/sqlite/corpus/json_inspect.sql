SELECT json_valid('{"a":}'), json_type('[1e3]', '$[0]'), json_array_length('[[],{}]'), json(' [ false ] ');
