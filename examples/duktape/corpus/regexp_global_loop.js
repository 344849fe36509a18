var re = /[a-z]+/g, m, out = [];
while ((m = re.exec('ab 12 cd ef'))) out.push(m.index, re.lastIndex);
out;
