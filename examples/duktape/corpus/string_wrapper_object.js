var s = new String('abc');
s.extra = 1;
[Object.getOwnPropertyNames(s), s.valueOf(), delete s[0]];
