var bytes = new TextEncoder().encode('a\u00e9\u20ac\ud83d\ude00');
Array.prototype.join.call(bytes);
