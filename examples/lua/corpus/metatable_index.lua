local Base = {}
function Base:name() return self.id end
local o = setmetatable({}, { __index = Base, __newindex = function(t, k, v) rawset(t, k, v * 2) end })
o.id = 2
assert(o:name() == 4)
