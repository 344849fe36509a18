var o = {};
for (var i = 0; i < 80; i++) o['k' + i] = i;
for (i = 0; i < 80; i += 2) delete o['k' + i];
Object.keys(Duktape.compact(o)).length;
