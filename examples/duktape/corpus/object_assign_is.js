[Object.assign({ a: 1 }, null, { b: 2 }, 'c').b, Object.is(0, -0), Object.is(NaN, NaN)];
