var T = Duktape.Thread;
var t = new T(function (n) { while (true) n += T.yield(n); });
(function () { return [T.resume(t, 1), T.resume(t, 2), T.resume(t, 3)]; })();
