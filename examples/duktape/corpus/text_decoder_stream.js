var d = new TextDecoder('utf-8', { ignoreBOM: true });
d.decode(new Uint8Array([0xe2, 0x82]), { stream: true }) + d.decode(new Uint8Array([0xac, 0xff]));
