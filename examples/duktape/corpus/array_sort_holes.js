var a = ['pear', undefined, , 'apple', 10];
a.sort().reverse().join('|');
