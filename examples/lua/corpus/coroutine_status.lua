local co = coroutine.create(function(a) error(coroutine.yield(a + 1)) end)
coroutine.resume(co, 1)
assert(not coroutine.resume(co, "stop") and coroutine.status(co) == "dead")
coroutine.close(co)
