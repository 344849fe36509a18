var T = Duktape.Thread;
var t = new T(function () {
  try { T.yield(1); } catch (e) { return 'caught ' + e; }
});
T.resume(t);
T.resume(t, 'stop', true);
