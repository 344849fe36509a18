package benchmark

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"branchflip/internal/cctest"
)

const current = `"functions":
- "name": "_ZNK3geo5Shape4areaEi"
  "params":
  - "name": "this"
    "type": "bool "
  "return_type": "void"
  "signature": "double geo::Shape::area(int)"
"language": "c++"
"project": "geo"
"target_name": "shapes"
"target_path": "/src/geo/fuzz.cc"
`

func TestVariants(t *testing.T) {
	const rest = "project: geo\ntarget_path: /src/geo/fuzz.c\n"
	for name, test := range map[string]struct{ text, language, target, id, subject string }{
		"current":    {current, CXX, "shapes", "geo-_znk3geo5shape4areaei", "double geo::Shape::area(int)"},
		"windows":    {"\ufeff" + strings.ReplaceAll(current, "\n", "\r\n"), CXX, "shapes", "geo-_znk3geo5shape4areaei", "double geo::Shape::area(int)"},
		"signatures": {"functions:\n  - char *geo::Name(int id) const\n" + rest, C, "fuzz", "geo-geo-name", "char *geo::Name(int id) const"},
		"jvm keys":   {"functions:\n- {exceptions: [], is_jvm_static: false, name: f, signature: int f()}\n" + rest, C, "fuzz", "geo-f", "int f()"},
		"only name":  {"functions:\n- name: _Z1fi\nlanguage: C++\nuse_context: true\ncommit: {/src/geo: abc}\n" + rest, CXX, "fuzz", "geo-_z1fi", "f(int)"},
		"lost name":  {"functions: ['void geo::(int)']\n" + rest, C, "fuzz", "geo-void-geo-int-", "void geo::(int)"},
		"test":       {"is_test_benchmark: true\ntest_files:\n- test_file_path: //src/geo/a-b.c\n" + rest, C, "fuzz", "geo-__src_geo_a_b_c", "/src/geo/a-b.c"},
	} {
		f, err := parse([]byte(test.text), name)
		if err != nil {
			t.Error(err)
			continue
		}
		b := Split(f)[0]
		if got, want := []string{f.Language, f.TargetName, b.ID, b.Subject()}, []string{test.language, test.target, test.id, test.subject}; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, test := range []struct{ from, to, want string }{
		{`"c++"`, "go", `b.yaml: unsupported language "go"`},
		{`"c++"`, "jvm", "name a method as in"},
		{`"project": "geo"`, `"project": "../geo"`, "without slashes"},
		{`"target_path": "/src/geo/fuzz.cc"`, "", "target_path is missing"},
		{`"signature"`, "signatur", `b.yaml:7:3: unknown key "signatur"; did you mean "signature"?`},
		{current, "project: geo\ntarget_path: a.c", "nothing under functions"},
		{current, "project: geo\ntarget_path: a.c\nfunctions: ['()']", "function 1 has no name"},
	} {
		_, err := parse([]byte(strings.Replace(current, test.from, test.to, 1)), "b.yaml")
		if err == nil || !strings.Contains(err.Error(), test.want) || errors.Is(err, ErrLanguage) != (test.to == "go") {
			t.Errorf("with %q: got %v, want %q", test.to, err, test.want)
		}
	}
}

func TestSourceName(t *testing.T) {
	for name, want := range map[string]string{
		"cJSON_Parse":                      "cJSON_Parse",
		"_ZNK3geo5Shape4areaEi":            "geo::Shape::area",
		"_ZN3geo3BoxIiE4nameB5cxx11Ev":     "geo::Box::name",
		"geo::Shape::area(int) const":      "geo::Shape::area",
		"std::map<int, A<B>> a::B<C>::f()": "a::B::f",
		"void (*handler(int))(int)":        "handler",
		"bool a::B::operator<(const B &)":  "a::B::operator<",
		"int a::B::operator()(int)":        "a::B::operator()",
		"void a::B::~B(B *this)":           "a::B::~B",
		"int run(void (*operator)(int))":   "run",
	} {
		if got := (Function{Name: name}).SourceName(); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestDemanglingIsBounded(t *testing.T) {
	symbol := "_Z1f1aIiiE"
	for _, earlier := range "0123456789ABCDE" { // each parameter holds the one before it twice
		symbol += "S_IS" + string(earlier) + "_S" + string(earlier) + "_E"
	}
	if got := Demangled(symbol); !strings.HasPrefix(got, "f(a<int, int>, a<a<int, int>") || len(got) > 4096 {
		t.Errorf("got %d bytes: %.80s", len(got), got)
	}
}

func TestSplitKeepsOverloadsApart(t *testing.T) {
	f, err := parse([]byte("functions: [f(int), f(char), f(int)]\ntest_files: [{test_file_path: t.c}]\nproject: p\ntarget_path: a.cc"), "b.yaml")
	if err != nil {
		t.Fatal(err)
	}
	all := Split(f, f)
	if len(all) != 3 || all[0].ID != "p-f" || !strings.HasPrefix(all[1].ID, "p-f-") || all[1].Subject() != "f(char)" || all[2].Function() != nil {
		t.Errorf("got %+v", all)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(current)
	f.Add("functions: ['int *f(a<b>, \"#: é\")', 'null']\ntest_files: {test_file_path: t.c}\nproject: p\ntarget_path: a.c")
	f.Fuzz(func(t *testing.T, text string) {
		if file, err := parse([]byte(text), "b.yaml"); err == nil {
			checkFile(t, file)
		}
	})
}

// checkFile checks that a file survives being written, and has safe IDs.
func checkFile(t *testing.T, file *File) {
	t.Helper()
	var first, second bytes.Buffer
	if err := file.Write(&first); err != nil {
		t.Fatal(err)
	}
	again, err := parse(first.Bytes(), "again.yaml")
	if err != nil {
		t.Fatalf("%v in\n%s", err, &first)
	}
	if err := again.Write(&second); err != nil || first.String() != second.String() || len(Split(again)) != len(Split(file)) {
		t.Fatalf("wrote\n%s\nand then (%v)\n%s", &first, err, &second)
	}
	for _, b := range Split(file) {
		if !filepath.IsLocal(b.ID) || filepath.Base(b.ID) != b.ID {
			t.Errorf("the ID %q is no file name", b.ID)
		}
	}
}

func TestLoadDir(t *testing.T) {
	dir := t.TempDir()
	if _, _, err := LoadDir(dir); err == nil {
		t.Error("an empty directory was accepted")
	}
	for name, text := range map[string]string{
		"a.YML": current, "b/c.yaml": current, "go.yaml": strings.Replace(current, "c++", "go", 1), "README": "[", ".git/d.yaml": "[",
	} {
		cctest.WriteFile(t, dir, name, text)
	}
	if files, refused, err := LoadDir(dir); len(files) != 2 || len(refused) != 1 || err != nil {
		t.Errorf("loaded %d files, refused %v: %v", len(files), refused, err)
	}
	cctest.WriteFile(t, dir, "e.yaml", "functions: [")
	if _, _, err := LoadDir(dir); err == nil || !strings.Contains(err.Error(), "e.yaml:1") {
		t.Errorf("a damaged file gave %v", err)
	}
}

func TestShardsPartitionASet(t *testing.T) {
	var all []Benchmark
	for size := range 12 {
		for count := 1; count < 15; count++ {
			var joined []Benchmark
			for index := 1; index <= count; index++ {
				var shard Shard
				if err := shard.Set(fmt.Sprintf("%d/%d", index, count)); err != nil || len(shard.Of(all)) > size/count+1 {
					t.Fatalf("shard %v of %d has %d: %v", &shard, size, len(shard.Of(all)), err)
				}
				joined = append(joined, shard.Of(all)...)
			}
			if !reflect.DeepEqual(joined, all) {
				t.Errorf("%d shards of %d make %v", count, size, joined)
			}
		}
		all = append(all, Benchmark{ID: fmt.Sprint(size)})
	}
	for _, text := range []string{"", "2", "0/2", "3/2", "a/b", "1/2/3", "1/99999999999999999999"} {
		if new(Shard).Set(text) == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
