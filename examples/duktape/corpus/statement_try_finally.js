function f() {
  for (var i = 0; i < 3; i++) { try { if (i < 2) continue; throw i; } catch (e) { return e; } finally { f.n = i; } }
}
f() + f.n;
