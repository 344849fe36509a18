/[^\s\d][\x41-\x5a\u00e0-\u00ff]\W\S\D/.test('aB-cd');
