local t, n = { 1, 2, x = 3, [4.5] = 4, [true] = 5 }, 0
for _, v in pairs(t) do n = n + v end
for i in ipairs(t) do t[i] = nil end
assert(n == 15 and #t == 0)
