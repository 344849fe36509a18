var p = new Proxy({ a: 1, b: 2 }, { ownKeys: function () { return ['b', 'c']; } });
var seen = Object.getOwnPropertyNames(p);
for (var k in p) seen.push(k);
seen;
