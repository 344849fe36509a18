Duktape.enc('jc', [undefined, NaN, new Uint8Array([1, 2]), Math.abs], null, 1);
