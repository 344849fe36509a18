local a, b = 7, 2
return a // b, a % -b, a / b, a ^ b, -a, 7.5 // 2, math.maxinteger + 1, "10" + 1
