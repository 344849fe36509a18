var p = new Proxy({}, {
  get: function (t, k) { return k in t ? t[k] : 'no ' + k; },
  set: function (t, k, v) { t[k] = v * 2; return true; }
});
p.a = 4;
p.a + p.b;
