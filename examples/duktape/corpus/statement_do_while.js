var n = 27, steps = 0;
do { n = n & 1 ? 3 * n + 1 : n / 2; } while (n !== 1 && ++steps < 20);
n;
