var p = new Proxy({ a: 1 }, {
  has: function (t, k) { return k !== 'a'; },
  deleteProperty: function () { return false; }
});
['a' in p, delete p.a];
