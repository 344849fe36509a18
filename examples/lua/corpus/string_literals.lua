--[[ a block comment ]]
local s = "\x41\65\u{20AC}\z
  \t" .. [==[long ]] text]==]
return s:sub(2, -3):reverse():rep(2, "-"):byte(1, 3)
