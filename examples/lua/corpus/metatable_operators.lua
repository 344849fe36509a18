local mt = {}
mt.__add = function(a, b) return setmetatable({ v = a.v + b.v }, mt) end
mt.__lt = function(a, b) return a.v < b.v end
mt.__tostring = function(a) return "<" .. a.v .. ">" end
local one = setmetatable({ v = 1 }, mt)
assert(one < one + one and tostring(one) == "<1>")
