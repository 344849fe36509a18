var a = [1, 2];
a.push(3, 4); a.unshift(0);
[a.pop(), a.shift(), a.length].join();
