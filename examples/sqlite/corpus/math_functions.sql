SELECT abs(-3), round(2.567, 2), sign(-0.1), ceil(1.2), pow(2, 10), ln(2), sqrt(-1), max(1, 2.5), pi();
