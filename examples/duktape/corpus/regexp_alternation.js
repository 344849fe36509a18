/^(?:ab|a|c*){2,3}?d$/.test('abaccd');
