SELECT trim('  a '), ltrim('xxa', 'x'), rtrim('a.,', ',.'), upper('ab'), lower('AB');
