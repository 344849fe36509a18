[1].concat([2, [3]], 4, new Array(2)).toLocaleString();
