'a1b22c'.split(/(\d)+/);
