package harness

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"branchflip/internal/ctext"
)

func testRank(t *testing.T, g *Gate) {
	ranking := must(g.Rank(t.Context()))
	var got []string
	for _, m := range ranking {
		got = append(got, fmt.Sprint(m.Function.Name, " ", m.Reach, " ", m.Gain))
	}
	// Neither what runs, nor what is static, nor what no header declares.
	want := []string{"words_score 22 22", "words_length 5 5", "words_copy 5 5", "words_rate 1 1", "words_free 1 1", "words_field 4 0"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	file, _, err := g.Benchmark(t.Context(), "", 2, nil)
	if err != nil || len(file.Functions) != 2 || file.TargetPath != "/src/count_fuzzer.c" || file.Language != "c" {
		t.Errorf("%+v, %v", file, err)
	}
}

func TestSignatures(t *testing.T) {
	for _, c := range []struct{ scope, name, source, want, params string }{
		{"", "cJSON_Print", "}\n/* a; b */\nCJSON_PUBLIC(char *) cJSON_Print(const cJSON *item)\n", "char * cJSON_Print(const cJSON *item)", "item:const cJSON *"},
		{"", "f", "#define A \\\r\n  f(1)\r\nZ_API int\r\nf(unsigned int, int (*g)(int, int), char b[4])", "int f(unsigned int, int (*g)(int, int), char b[4])", ":unsigned int,:int (*g)(int, int),b:char [4]"},
		{"n::A", "Get", "class A { public:\n virtual map<int, int> Get( bool deep = true ) const ", "map<int, int> n::A::Get(bool deep) const", "deep:bool"},
		{"n::A", "A", "A::A( int n ) : b_( n ) ", "n::A::A(int n)", "n:int"},
		{"", "made", "DEFINE(x)", "made", ""},
	} {
		f := (&node{symbol: c.name, scope: c.scope, name: c.name, before: ctext.Mask([]byte(c.source))}).describe()
		var params []string
		for _, p := range f.Params {
			params = append(params, p.Name+":"+p.Type)
		}
		if f.Signature != c.want || strings.Join(params, ",") != c.params {
			t.Errorf("%q: got %q with %q", c.source, f.Signature, params)
		}
	}
}

func FuzzSignature(f *testing.F) {
	f.Add("f", "static int f(int a, void (*g)(int)) const")
	f.Fuzz(func(t *testing.T, name, source string) {
		if got := (&node{symbol: "s", name: name, before: ctext.Mask([]byte(source))}).describe(); got.Name != "s" || got.Signature == "" {
			t.Errorf("%+v", got)
		}
	})
}

func FuzzArchiveIndex(f *testing.F) {
	archive := fmt.Sprintf("!<arch>\n%-48s%-10d`\n\x00\x00\x00\x02........a_b\x00c\"d\x00", "/", 20)
	if got := archiveIndex([]byte(archive)); !slices.Equal(got, []string{"a_b"}) {
		f.Errorf("got %q", got)
	}
	f.Add([]byte(archive))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, symbol := range archiveIndex(data) {
			if strings.ContainsAny(symbol, "\"\\\n ") {
				t.Errorf("%q would break out of a string", symbol)
			}
		}
	})
}
