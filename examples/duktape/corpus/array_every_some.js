function even(n) { return n % 2 === 0; }
[[2, 4].every(even), [1, 3].some(even)];
