'width: 10px'.replace(/(\d+)(px)/g, function (all, n, unit, at) {
  return n * 2 + unit + at;
});
