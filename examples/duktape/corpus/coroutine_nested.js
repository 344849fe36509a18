var T = Duktape.Thread;
var inner = new T(function () { throw new Error('inner'); });
var outer = new T(function () {
  try { T.resume(inner); } catch (e) { T.yield(T.current() === outer); }
});
T.resume(outer);
