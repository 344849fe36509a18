local n = 0
for i = 10, 1, -3 do
  if i % 2 == 0 then goto continue end
  n = n + i
  ::continue::
end
while n > 5 do n = n - 1 end
repeat local done = n < 2; n = n - 1 until done
for x = 0.5, 2 do if x > 1 then break end end
