var re = new RegExp('a/b+', 'gi');
[re.source, re.flags, re.multiline, String(new RegExp(re)), RegExp('').source];
