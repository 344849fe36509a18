[(123.456).toPrecision(4), (0.00001234).toExponential(1), (5e10).toPrecision(2)];
