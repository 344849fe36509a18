local x = 0xF0
return x & 0x3C, x | 1, x ~ 0xFF, ~x, x << 4, x >> 2.0
