var text = Duktape.enc('base64', 'any bytes!');
new TextDecoder().decode(Duktape.dec('base64', text));
