JSON.stringify({ a: [1, { b: 2 }], e: [], s: 'q"\n' }, null, 2);
