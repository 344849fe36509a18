package benchmark

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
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
		{`"c++"`, "jvm", `b.yaml: unsupported language "jvm"`},
		{`"project": "geo"`, `"project": "../geo"`, "without slashes"},
		{`"target_path": "/src/geo/fuzz.cc"`, "", "target_path is missing"},
		{`"signature"`, "signatur", `b.yaml:7:3: unknown key "signatur"; did you mean "signature"?`},
		{current, "project: geo\ntarget_path: a.c", "nothing under functions"},
		{current, "project: geo\ntarget_path: a.c\nfunctions: ['()']", "function 1 has no name"},
	} {
		_, err := parse([]byte(strings.Replace(current, test.from, test.to, 1)), "b.yaml")
		if err == nil || !strings.Contains(err.Error(), test.want) || errors.Is(err, ErrLanguage) != (test.to == "jvm") {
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

// TestCheckout loads every benchmark of the OSS-Fuzz-Gen checkout in $OSS_FUZZ_GEN.
func TestCheckout(t *testing.T) {
	root := os.Getenv("OSS_FUZZ_GEN")
	if root == "" {
		t.Skip("$OSS_FUZZ_GEN names no checkout")
	}
	var loaded, refused, benchmarks int
	err := filepath.WalkDir(filepath.Join(root, "benchmark-sets"), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".yaml" {
			return err
		}
		switch file, err := Load(path); {
		case errors.Is(err, ErrLanguage):
			refused++
		case err != nil:
			t.Error(err)
		default:
			loaded, benchmarks = loaded+1, benchmarks+len(Split(file))
			checkFile(t, file)
		}
		return nil
	})
	if err != nil || loaded == 0 {
		t.Errorf("loaded %d files: %v", loaded, err)
	}
	t.Logf("%d files loaded, with %d benchmarks; %d refused for their language", loaded, benchmarks, refused)
}
