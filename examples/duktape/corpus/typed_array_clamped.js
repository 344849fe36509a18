var c = new Uint8ClampedArray([300, -5, 1.5]);
[c[0], c[1], c[2], new Int8Array(c)[0]];
