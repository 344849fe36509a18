JSON.parse('{"n": 1, "drop": 2, "list": [3]}', function (k, v) {
  if (k === 'drop') return undefined;
  return typeof v === 'number' ? v + 1 : v;
}).list;
