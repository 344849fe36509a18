function sum(a, b, c) { return this.n + a + b + c; }
var f = sum.bind({ n: 1 }, 2).bind(null, 3);
[f(4), f.length, f.name, sum.apply({ n: 0 }, [1, 2, 3])];
