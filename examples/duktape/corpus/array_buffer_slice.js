var b = new ArrayBuffer(8).slice(2, -1);
[b.byteLength, ArrayBuffer.isView(b), ArrayBuffer.isView(new DataView(b))];
