local function counter()
  local n = 0
  return function() n = n + 1; return n end
end
local step = counter()
assert(step() + step() == 3)
