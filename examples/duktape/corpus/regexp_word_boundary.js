['cat concat'.search(/\Bcat\b/), /\cJ\t\0/.test('\n\t\0')];
