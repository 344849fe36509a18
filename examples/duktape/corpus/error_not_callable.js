var o = { name: 'thing' };
o.describe('now');
