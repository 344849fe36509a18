var buf = new ArrayBuffer(16), words = new Uint32Array(buf, 4, 2);
words[0] = 0x01020304;
[new Uint8Array(buf)[4], words.byteOffset, words.byteLength];
