local bytes = string.pack("<i2>I4zd", -2, 7, "hi", 1.5)
assert(string.unpack("<i2", bytes) == -2)
