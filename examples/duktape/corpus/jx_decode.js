Duktape.dec('jx', '{key:NaN,buf:|c0ffee|,u:undefined,s:"\\xe9"}').buf.length;
