var s = 'banana';
[s.indexOf('an', 2), s.lastIndexOf('a'), s.includes('nan'), s.startsWith('ba'), s.endsWith('x')];
