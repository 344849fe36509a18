new DataView(new ArrayBuffer(4)).getFloat64(1);
