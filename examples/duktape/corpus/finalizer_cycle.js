var ran = 0, o = {};
o.self = o;
Duktape.fin(o, function () { ran++; });
o = null;
Duktape.gc();
ran;
