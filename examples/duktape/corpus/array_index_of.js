var a = [1, NaN, '1', 1];
[a.indexOf(1, 1), a.lastIndexOf('1'), a.indexOf(NaN)];
