var a = [];
a[50000] = 1; a[3] = 2;
delete a[3];
[a.length, 3 in a, Array.isArray(a)];
