SELECT substr('héllo', 2, 3), substr('hello', -2), instr('banana', 'na'), length('héllo'), replace('aXbX', 'X', '--');
