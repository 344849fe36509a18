// Calls every built-in function with a few values, and runs one of each statement.
function t(f) { try { f(); } catch (e) {} }
var values = [undefined, 0, -1.5, 'a,b\u00e9', [3, 1, 2], {a: 1}, /(a)|b/g, new Date(0), new Uint8Array(4), Buffer('ab'), t, Symbol('s')];
var g = new Function('return this')();
Object.getOwnPropertyNames(g).forEach(function (n) {
  [g[n], g[n] && g[n].prototype].forEach(function (o) { t(function () {
    if (n == 'Duktape' || n == 'globalThis' || o == values) return;
    Object.getOwnPropertyNames(o).forEach(function (m) {
      if (/freeze|seal|prevent|setProto|__/.test(m)) return;
      values.forEach(function (v, i) { t(function () { o[m].call(v, values[(i + 3) % 12], 1); }); });
    });
  }); });
});
['a: for (var k in {x: 1}) { switch (k) { case 1: default: continue a; } }', 'do { break; } while (1)', 'with ({q: 1}) q++',
 'try { throw 1; } catch (e) {} finally {}', '({get a() {}, set a(v) {}}).a', '1 << 2 >>> 3 & ~4 | 5 ^ 6 % 7', 'typeof x, void 0, delete g.z',
 '/^[^a-z]\\b(?=x){2,}\\1$/im.test("1x")', 'JSON.parse("[1e3, null, {\\"a\\": \\"\\\\n\\"}]")', 'new Proxy({}, {get: t}).x', '1 +'
].forEach(function (s) { t(function () { eval(s); }); });
