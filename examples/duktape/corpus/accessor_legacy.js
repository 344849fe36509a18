var o = {};
o.__defineGetter__('x', function () { return 3; });
o.__defineSetter__('x', function () {});
[Object.create(o).x, typeof o.__lookupSetter__('x')];
