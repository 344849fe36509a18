var d = new Date(1995, 11, 17, 3, 24);
d.setMinutes(90);
[d.getHours(), d.getYear(), d.getTimezoneOffset(), d - new Date(1995, 0)];
