var a = [1, 2, 3, 4, 5];
a.length = 2; a[6] = 'z';
Object.keys(a);
