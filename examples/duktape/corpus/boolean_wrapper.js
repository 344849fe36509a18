var b = new Boolean(false);
[b ? 1 : 0, b.valueOf(), b.toString(), Boolean(''), !NaN];
