var d = new Date(Date.UTC(2020, 1, 29, 23, 59, 58, 7));
[d.getUTCFullYear(), d.getUTCMonth(), d.getUTCDay(), d.getUTCMilliseconds()];
