function f(a, b) { arguments[0] = 9; b = 8; delete arguments[0]; return [a, arguments[1], arguments.length]; }
f(1, 2, 3);
