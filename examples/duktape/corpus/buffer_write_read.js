var b = new Buffer(8);
b.writeUInt16BE(513, 0); b.writeIntLE(-5, 2, 3);
[b.readUInt16LE(0), b.readIntLE(2, 3), b.readDoubleBE(0)];
