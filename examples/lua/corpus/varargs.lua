local function count(...) return select("#", ...), select(-1, ...) end
local t = table.pack(count(1, nil, 3))
assert(t.n == 2 and table.unpack(t) == 3)
