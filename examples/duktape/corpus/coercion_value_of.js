var o = { valueOf: function () { return 4; }, toString: function () { return 'four'; } };
[o + 1, o * o, String(o), o <= 4, [] + {}];
