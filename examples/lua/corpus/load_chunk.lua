local f = assert(load("return x * 2", "chunk", "t", { x = 21 }))
assert(f() == 42 and #string.dump(f, true) > 0)
