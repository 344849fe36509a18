var d = new Date(0);
d.setUTCFullYear(1999, 13, 32); d.setUTCHours(25, 61);
d.toISOString();
