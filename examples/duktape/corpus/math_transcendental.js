[Math.sin(1), Math.atan2(-1, 0), Math.exp(2), Math.log2(8), Math.cbrt(27), Math.hypot(3, 4)];
