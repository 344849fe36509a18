var v = new DataView(new ArrayBuffer(12));
v.setFloat64(0, Math.PI); v.setInt16(8, -2, true);
[v.getUint32(0), v.getFloat32(4, true), v.getInt8(8)];
