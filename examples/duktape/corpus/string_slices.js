var s = 'interpreter';
[s.slice(-5), s.substring(5, 2), s.substr(2, 3), s.charAt(0), s[4]];
