local k, v = ("width = 42"):match("^(%a+)%s*=%s*(%d+)$")
assert(k == "width" and v == "42" and ("f(a(b))"):find("%b()"))
for word in ("one two"):gmatch("[^ ]+") do k = word end
