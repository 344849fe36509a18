var v = { id: 70000, tags: ['a', 'b'], ok: true, none: null };
CBOR.decode(CBOR.encode(v)).tags;
