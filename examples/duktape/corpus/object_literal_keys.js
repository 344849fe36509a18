var k = 'dyn', o = { 1.5: 'a', 'b c': 2, if: 3, [k + 1]: 4, k, m() { return 5; }, };
Object.keys(o) + o.m();
