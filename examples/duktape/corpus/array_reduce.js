function add(a, b) { return a + b; }
[1, 2, 3].reduce(add, 10) + ['a', 'b'].reduceRight(add);
