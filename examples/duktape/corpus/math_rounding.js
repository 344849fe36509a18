[Math.round(-0.5), Math.round(2.5), Math.floor(-1.1), Math.ceil(1.1), Math.trunc(-3.7), Math.sign(-2)];
