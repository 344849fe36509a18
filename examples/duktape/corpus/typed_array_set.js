var a = new Int16Array(6);
a.set([1, -2, 3], 1);
a.set(a.subarray(1, 3), 4);
a[5];
