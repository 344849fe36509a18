var u;
[u || 'default', 0 && u.x, typeof missing, void 0, (1, 2), -'3', 5 % -0];
