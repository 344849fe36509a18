var a = new Buffer(6).fill('xy'), b = new Buffer(6);
b.write('hello', 1);
a.copy(b, 0, 2, 4);
[a.equals(b), Buffer.compare(a, b.slice(1))];
