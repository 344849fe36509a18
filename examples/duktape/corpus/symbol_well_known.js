var o = {};
o[Symbol.toPrimitive] = function (hint) { return hint; };
o[Symbol.toStringTag] = 'Mine';
o[Symbol.hasInstance] = function () { return true; };
[o + '', {}.toString.call(o), 1 instanceof o];
