var o = {};
Reflect.set(o, 'a', 1);
Reflect.defineProperty(o, 'b', { value: 2 });
[Reflect.get(o, 'b'), Reflect.has(o, 'a'), Reflect.deleteProperty(o, 'b'), Reflect.ownKeys(o)];
