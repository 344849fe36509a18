local t = { "b", "d" }
table.insert(t, 1, "a"); table.insert(t, "e"); table.remove(t, 3)
assert(table.concat(table.move(t, 1, 2, 2), ",") == "a,a,b")
