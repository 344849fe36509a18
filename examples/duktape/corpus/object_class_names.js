[null, undefined, 1, 'a', [], /x/, Math, new Error(), true].map(function (v) {
  return Object.prototype.toString.call(v);
});
