function loose() { return typeof this; }
function tight() { 'use strict'; return typeof this; }
[loose.call(1), tight.call(1), tight()];
