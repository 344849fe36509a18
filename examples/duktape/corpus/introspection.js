function where() { return Duktape.act(-2).lineNumber; }
[where(), Duktape.info('text').type, Duktape.info([1]).asize, typeof globalThis];
