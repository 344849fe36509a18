local s = utf8.char(104, 233, 0x1F600)
for _, c in utf8.codes(s) do assert(c > 0) end
assert(utf8.len(s) == 3 and utf8.offset(s, 3) == 4)
