package ctext

import (
	"reflect"
	"strings"
	"testing"
)

func TestParseSignature(t *testing.T) {
	for text, want := range map[string]Signature{
		"f":               {Name: "f"},
		"void geo::(int)": {},
		"static LIB_API int\nf(int (*g)(int, int), char b[4] = {})": {"int", "f", []string{"int (*g)(int, int)", "char b[4]"}, false},
		"map<int, A<B>> a::B<C, D>::f<E>(pair<int, int> p) const":   {"map<int, A<B>>", "a::B::f", []string{"pair<int, int> p"}, true},
		"bool a::B::operator<(const B<int> &)":                      {"bool", "a::B::operator<", []string{"const B<int> &"}, false},
		"int a::B::operator()(long)":                                {"int", "a::B::operator()", []string{"long"}, false},
	} {
		if got := ParseSignature(text, ""); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, want %+v", text, got, want)
		}
	}
}

func FuzzParseSignature(f *testing.F) {
	f.Add("PUBLIC(char *) a::B<int>::f(int a, void (*g)(int)) const", "f")
	f.Add("bool operator<<(a<b>, c", "")
	f.Fuzz(func(t *testing.T, text, name string) {
		s := ParseSignature(text, name)
		for _, param := range s.Params {
			if typ, own := SplitParam(param); param == "" || len(typ)+len(own) > len(param) {
				t.Errorf("%q has the parameter %q, split into %q and %q", text, param, typ, own)
			}
		}
		if scope, short := SplitName(text); strings.Contains(scope+short, " ") {
			t.Errorf("%q is split into %q and %q", text, scope, short)
		}
	})
}
