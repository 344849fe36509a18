package benchmark

import "testing"

func TestMethodSymbols(t *testing.T) {
	for name, symbols := range map[string][2]string{
		"[a.B].f()":                      {"a/B.f()V", "a/B.f(I)V"},
		"[a.B$C].<init>(byte[][], long)": {"a/B$C.<init>([[BJ)V", "a/B$C.<init>([BJ)V"},
		"[a.B].f(java.util.Map<K,java.util.List<? super V>>,T...)": {"a/B.f(Ljava/util/Map;[La/D;)I", "a/B.f(Ljava/util/Map;[I)I"},
	} {
		m, _ := Function{Name: name}.Method()
		if !m.Symbols().MatchString(symbols[0]) || m.Symbols().MatchString(symbols[1]) {
			t.Errorf("%s has the pattern %v", name, m.Symbols())
		}
	}
}

func FuzzMethod(f *testing.F) {
	f.Add("[a.B$C].<init>(java.util.List<? super T>,int[])")
	f.Fuzz(func(t *testing.T, name string) {
		if m, ok := (Function{Name: name}).Method(); ok && m.Symbols().MatchString("") {
			t.Errorf("%q matches any symbol", name)
		}
	})
}
