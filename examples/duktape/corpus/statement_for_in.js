var o = Object.create({ inherited: 1 }), keys = [];
o.z = o[2] = o[1] = o.gone = 0;
for (var k in o) { keys.push(k); delete o.gone; }
keys;
