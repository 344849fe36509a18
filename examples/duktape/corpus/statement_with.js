var o = { a: 1, f: function () { return this.a; } };
with (o) { a += 1; var b = f(); }
b;
