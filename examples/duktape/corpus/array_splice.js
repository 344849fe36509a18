var a = ['a', 'b', 'c', 'd', 'e'];
a.splice(1, 2, 'x', 'y', 'z');
a.splice(-1, 1);
a.slice(1, -1);
