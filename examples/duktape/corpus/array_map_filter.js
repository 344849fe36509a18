[1, 2, 3, 4].map(function (x) { return x * x; })
  .filter(function (x, i) { return x > i + 1; });
