for (var i = 0; i < 2; i++) { break nowhere; }
