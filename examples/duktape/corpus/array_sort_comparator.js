[5, 3, 9, 1, 7].sort(function (a, b) { return b - a; });
