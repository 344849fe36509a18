local s = ("$a and $b"):gsub("%$(%w)", { a = "x" }):gsub("%f[%w]%l", string.upper)
return s:gsub("(.)(.)", "%2%1", 1)
