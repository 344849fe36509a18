var s = String.fromCharCode(72, 0x20ac) + String.fromCodePoint(0x1f600);
[s.length, s.charCodeAt(1), s.codePointAt(2)];
