local ok, e = pcall(error, { code = 3 })
assert(not ok and e.code == 3)
xpcall(function() return #5 end, debug.traceback)
