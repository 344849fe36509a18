['a'.localeCompare('b'), 'abc' < 'abd', 'Z' >= 'a', '10' > 9];
