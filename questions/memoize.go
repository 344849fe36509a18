package questions

import "sync"

// memoize is sync.OnceValue for a function with an argument.
func memoize[K comparable, V any](find func(K) V) func(K) V {
	var known sync.Map
	return func(key K) V {
		value, ok := known.Load(key)
		if !ok {
			value, _ = known.LoadOrStore(key, sync.OnceValue(func() V { return find(key) }))
		}
		return value.(func() V)()
	}
}
