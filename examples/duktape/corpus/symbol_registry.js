var s = Symbol('local'), g = Symbol.for('shared'), o = {};
o[s] = 1;
[typeof s, String(s), Symbol.keyFor(g), Object.getOwnPropertySymbols(o).length];
