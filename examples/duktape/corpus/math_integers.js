[Math.imul(0xffff, 0x10001), Math.clz32(5), Math.pow(-1, Infinity), Math.min(), Math.max(0, -0, NaN)];
