var d = new Date(9e15);
[d.getTime(), String(d), d.toJSON()];
