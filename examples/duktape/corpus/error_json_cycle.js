var o = { list: [] };
o.list.push(o);
JSON.stringify(o);
