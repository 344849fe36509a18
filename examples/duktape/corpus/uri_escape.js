unescape(escape('50% \u00e9\u20ac') + '%u12');
