var b = Buffer.concat([new Buffer('ab'), new Buffer([99, 100])]);
[b.toString('utf8', 1), Buffer.isBuffer(b), Buffer.byteLength('\u00e9'), JSON.stringify(b)];
