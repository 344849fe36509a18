'use strict';
var o = Object.freeze({ a: 1 });
o.a = 2;
