var café = 'naïve 日本語';
café.length + café.slice(6);
