var t = { c: 20, get f() { return this.c * 1.8 + 32; }, set f(v) { this.c = (v - 32) / 1.8; } };
t.f = 212;
t.c + ' ' + t.f;
