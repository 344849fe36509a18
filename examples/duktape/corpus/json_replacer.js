JSON.stringify({ a: 1, b: 2 }, ['b'], '\t') +
  JSON.stringify([1, 'x'], function (k, v) { return v === 1 ? NaN : v; });
