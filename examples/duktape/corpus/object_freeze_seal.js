var f = Object.freeze([1]), s = Object.seal({ a: 1 }), n = Object.preventExtensions({});
f[0] = 2; s.a = 2; n.b = 1;
[Object.isFrozen(f), Object.isSealed(s), Object.isExtensible(n)];
