var x = 'global';
(function () { var x = 'local'; eval('var y = x'); return y + (0, eval)('x') + delete y; })();
