var o = { 0: 'a', 1: 'b', length: 2 }, s = '';
Array.prototype.push.call(o, 'c');
Array.prototype.forEach.call(o, function (v) { s += v; });
s;
