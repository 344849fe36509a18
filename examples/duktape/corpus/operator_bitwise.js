var x = 0xf0f0;
[x & 0xff, x | 1, x ^ x, ~x, x << 17, -x >> 2, -x >>> 28];
