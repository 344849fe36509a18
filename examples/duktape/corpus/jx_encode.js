Duktape.enc('jx', { u: undefined, n: -Infinity, b: Uint8Array.allocPlain(2), f: function () {}, 'a b': '\u00e9' });
