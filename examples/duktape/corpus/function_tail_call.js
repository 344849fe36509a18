function down(n, acc) { if (n === 0) return acc; return down(n - 1, acc + n); }
down(50, 0);
