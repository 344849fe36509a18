local t = { 5, 2, 8, 1, 9, 3 }
table.sort(t, function(a, b) return a > b end)
assert(t[1] == 9)
