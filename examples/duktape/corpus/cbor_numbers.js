CBOR.encode([0, -1, 255, -300, 1.5, 0.1, 1e30, NaN, -0]).byteLength;
