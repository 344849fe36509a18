var a = {}, b = Object.setPrototypeOf({}, a), c = {};
c.__proto__ = b;
[a.isPrototypeOf(c), Object.getPrototypeOf(c) === b];
