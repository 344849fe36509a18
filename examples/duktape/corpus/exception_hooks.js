Duktape.errCreate = function (e) { e.made = true; return e; };
Duktape.errThrow = function (e) { e.thrown = true; return e; };
try { null.x; } catch (e) { e.made && e.thrown; }
