var greeting = 'hello;
greeting.length;
