SELECT julianday('1970-01-01'), datetime(1000000000, 'unixepoch'), unixepoch('2001-01-01 00:00+02:00'), time(2451545.25);
