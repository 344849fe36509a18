var p = Uint8Array.allocPlain('abc');
p[1] = 0x100 + 65;
[p[1], p.length, Object.keys(p), Uint8Array.plainOf(Object(p)) === p];
