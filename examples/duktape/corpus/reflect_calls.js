Reflect.apply(Math.max, null, [1, 9]) + Reflect.construct(Array, [3]).length;
