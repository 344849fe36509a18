function counter() { var n = 0; return function () { return ++n; }; }
var next = counter();
next() + next();
