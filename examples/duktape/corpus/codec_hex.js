Duktape.dec('hex', Duktape.enc('hex', 'hexadecimal')).length;
