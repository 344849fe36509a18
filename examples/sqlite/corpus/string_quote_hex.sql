SELECT quote('a''b'), quote(x'ff00'), quote(1.5), hex('hi'), char(72, 8364), unicode('€');
