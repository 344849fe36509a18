local closed
do
  local limit <const> = 3
  local guard <close> = setmetatable({}, { __close = function() closed = limit end })
end
assert(closed == 3)
