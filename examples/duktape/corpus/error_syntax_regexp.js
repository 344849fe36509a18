var re = /(a|b[z-a]/;
re.test('a');
