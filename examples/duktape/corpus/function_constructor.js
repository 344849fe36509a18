var mul = new Function('a', 'b', 'return a * b');
mul(6, 7) + mul.toString();
