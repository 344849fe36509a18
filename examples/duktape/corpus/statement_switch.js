var out = '';
[1, 'b', 9].forEach(function (v) {
  switch (v) { case 1: out += 'one'; case 2: out += 'two'; break; default: out += '?'; case 'b': out += 'b'; }
});
out;
