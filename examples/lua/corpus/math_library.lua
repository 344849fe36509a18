return math.floor(-2.5), math.fmod(7, 3), math.log(8, 2), math.tointeger(3.0), math.max(1, 2.5), tonumber("z", 36), tonumber("0x1p4")
