[parseInt('  -0x1g'), parseInt('z', 36), parseFloat('3.5e2px'), Number(''), Number('-Infinity'), +'1 2'];
