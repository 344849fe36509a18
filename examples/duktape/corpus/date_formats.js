var d = new Date(86400000 * 365);
[d.toUTCString(), d.toDateString(), d.toTimeString(), d.toLocaleString()];
