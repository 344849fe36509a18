['a,b,,c'.split(',', 3), 'xyz'.split(''), 'none'.split()];
