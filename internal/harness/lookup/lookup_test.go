package lookup

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"branchflip/internal/builder"
	"branchflip/internal/cctest"
	"branchflip/internal/ctext"
)

func open(t testing.TB, dir string) *Tree {
	t.Helper()
	tree, err := Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

func TestCFunction(t *testing.T) {
	f := open(t, "testdata").Function(t.Context(), "path_append", "int path_append(path *, const struct step *, int)")
	cctest.Expect(t, "the declaration", f.Declaration, "include/geo/path.h:21", "keep no pointer", "GEO_API(int) path_append(", "!path_prepend")
	cctest.Expect(t, "the definition", f.Definition, "src/path.c:18", "GEO_API(int) path_append(", "/* \"}\" */\n}")
	cctest.Expect(t, "the types", f.Types, "path;", "struct step {", "} point;", "!int length")
	cctest.Expect(t, "the macros", f.Macros, "#define PATH_CLOSED 1", "!PATH_UNUSED")
	cctest.Expect(t, "the lifecycle", f.Lifecycle, "void path_free(path *p);", "path_parse", "path_empty", "!path_prepend")
	cctest.Expect(t, "the callers", f.Callers, "tests/path_test.c:5", "struct step s", "!test_null", "!test_comment")
	cctest.Expect(t, "the callees", f.Callees, "static int grow")
	if !f.NeedsExternC || f.Hidden != "" {
		t.Errorf("NeedsExternC is %t and Hidden %q", f.NeedsExternC, f.Hidden)
	}
}

func TestMethod(t *testing.T) {
	f := open(t, "testdata").Function(t.Context(), "geo::Shape::scale", "void geo::Shape::scale(const char *, bool)")
	cctest.Expect(t, "the declaration", f.Declaration, "by a fraction", "!whole number")
	cctest.Expect(t, "the definition", f.Definition, "src/shape.cc:6")
	cctest.Expect(t, "the types", f.Types, "class Shape { // in geo", `fraction = "1/2"`, "int area() const;\n", "class Scene {",
		"explicit Scene(int size);", "template <typename T> void visit(T visitor);", "!update", "!area_", "!friend")
	cctest.Expect(t, "the callers", f.Callers, `"1/4"`, `!"1/3"`)
}

func TestUnusualFunctions(t *testing.T) {
	tree := open(t, "testdata")
	for _, test := range []struct{ name, signature, declaration, definition, hidden string }{
		{"grow", "int grow(path *)", "", "static int grow", "static"},
		{"path_length", "int path_length(const path *)", "/* The number of steps. */\nGEO_ENTRY(7, int, path_length, (const path *p))", "return p->length", ""},
		{"geo::Shape::update", "void geo::Shape::update()", "void update();", "Shape::update() {}", "private"},
		{"geo::Shape::scale", "void geo::Shape::scale(geo::Shape *this, int)", "whole number", "*= factor", ""},
		{"geo::Shape::operator==", "bool geo::Shape::operator==(const Shape &)", "bool operator==", "== other.area_", ""},
		{"geo::Scene::Scene", "void geo::Scene::Scene(int)", "explicit Scene", "size_(size)", ""},
		{"geo::Scene::area", "int geo::Scene::area()", "", "", ""},
	} {
		f := tree.Function(t.Context(), test.name, test.signature)
		has := func(e Excerpt, want string) bool {
			return strings.Contains(e.Text, want) && (want == "") == (e.Text == "")
		}
		if !has(f.Declaration, test.declaration) || !has(f.Definition, test.definition) || f.Hidden != test.hidden {
			t.Errorf("%s: got %q, %q and %q", test.signature, f.Declaration, f.Definition, f.Hidden)
		}
	}
}

func TestIncludeAndDeclarations(t *testing.T) {
	tree := open(t, "testdata")
	cctest.Expect(t, "a public header", tree.Include("fuzz/parse_fuzzer.c", "include/geo/shape.hpp"), `#include "geo/shape.hpp"`)
	cctest.Expect(t, "a private header", tree.Include("fuzz/parse_fuzzer.c", "src/impl.h"), `#include "../src/impl.h"`)
	cctest.Expect(t, "a method", tree.Declarations(t.Context(), "update"), "void update(); // private member of geo::Shape")
	cctest.Expect(t, "a class", tree.Declarations(t.Context(), "geo::Scene"), "Shape *newShape();")
	cctest.Expect(t, "a macro", tree.Declarations(t.Context(), "PATH_CLOSED"), "#define PATH_CLOSED 1")
}

func TestParametersWithOtherNamesInTheHeader(t *testing.T) {
	dir := t.TempDir()
	cctest.WriteFile(t, dir, "doc.h", "class Doc {\n  void Parse();\n public:\n  void Parse(const char *xml, size_t bytes = 0);\n};\n")
	cctest.WriteFile(t, dir, "doc.cc", "void Doc::Parse(const char *p, size_t len) {}\n")
	f := open(t, dir).Function(t.Context(), "Doc::Parse", "void Doc::Parse(const char *p, size_t len)")
	if cctest.Expect(t, "the declaration", f.Declaration, "*xml"); !f.Member {
		t.Error("it is no member")
	}
}

func TestLongCallerInAWindowsFile(t *testing.T) {
	dir := t.TempDir()
	filler := strings.Repeat("  other();\r\n", 100)
	cctest.WriteFile(t, dir, "dé mo/A.C", "\ufeffvoid f(int);\r\nint main() {\r\n"+filler+"  int n = 1;\r\n  f(n);\r\n"+filler+"}\r\n")
	callers := open(t, dir).Function(t.Context(), "f", "void f(int)").Callers
	cctest.Expect(t, "the caller", callers, "dé mo/A.C:104", "int main() {\n/* ... */", "int n = 1;\n  f(n);", "/* ... */", "!\r")
	if lines := strings.Count(fmt.Sprint(callers), "\n"); lines > callerLines {
		t.Errorf("the caller has %d lines", lines)
	}
}

func FuzzJavaMethod(f *testing.F) {
	f.Add("package p;\nclass A {\n/** Adds. */ int f(B b) { return 1; }\nenum E { X; E() {} }\nrecord R(int a) {}\n}", "f")
	f.Add("class A { (int a) {} void (", "<init>")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text, name string) {
		cctest.WriteFile(t, dir, "A.java", text)
		found := open(t, dir).Method(t.Context(), "A", name, []string{"A[]"})
		if len(found.Types) != 1 || found.Definition.Line > 1+strings.Count(text, "\n")+strings.Count(text, "\r") {
			t.Errorf("got %+v", found)
		}
	})
}

func FuzzFunction(f *testing.F) {
	for _, name := range open(f, "testdata").paths {
		text, _ := os.ReadFile(filepath.Join("testdata", name))
		f.Add(text, "void geo::Shape::scale(int)")
	}
	f.Add([]byte("int f() { return "+strings.Repeat("f(", 2*maxDepth)), "f(")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text []byte, signature string) {
		cctest.WriteFile(t, dir, "a.h", string(text))
		tree := open(t, dir)
		parsed := tree.file(t.Context(), "a.h")
		for _, form := range forms {
			if whole := form.of([]*file{parsed}); whole != nil && len(whole[0].Text) > form.limit {
				t.Errorf("a header of %d bytes", len(whole[0].Text))
			}
		}
		for _, s := range first(parsed.symbols, 30) {
			found := tree.Function(t.Context(), s.scope+"::"+s.name, signature)
			for _, e := range append(append(found.Callers, found.Types...), tree.Declarations(t.Context(), s.name)...) {
				if e.Line < 1 || e.Line > 1+strings.Count(string(text), "\n") {
					t.Errorf("%v lies outside the file", e)
				}
			}
		}
		for i, c := range ctext.Mask(parsed.text) {
			if parsed.code[i] != c && (c == '\n' || parsed.code[i] != ' ') {
				t.Fatalf("byte %d was not kept or blanked", i)
			}
		}
	})
}

// confHeader has what a prompt must have of a config parser, and a licence that it must not.
const confHeader = `/* Copyright (c) Somebody. Permission is hereby granted. */
#define __export
#define CONF_OPTION(name, type) {name, type}
#define CONF_INT(name) CONF_OPTION(name, 1)
#define CONF_UNUSED(name) CONF_OPTION(name, 2)
typedef struct conf conf;
typedef struct { const char *name; int type; } conf_option;
typedef int (*conf_reader)(conf *, char *, int);
/** Makes one. The caller is responsible for the options. */
conf *__export conf_open(conf_option *options,
                         conf_reader read);
int conf_close_file(conf *c, int *error);

/**
 * Reads text.
 */

int conf_parse(conf *c, const char *text);
`

func confTree(t *testing.T, header string) *Tree {
	dir, filler := t.TempDir(), strings.Repeat("  other();\n", 50)
	cctest.WriteFile(t, dir, "src/src/conf.h", header)
	cctest.WriteFile(t, dir, "src/src/private.h", "int conf_rehash(conf *c);\n")
	cctest.WriteFile(t, dir, "src/src/conf.c", `#ifndef HAVE_STRDUP
static char *strdup(const char *s) { return 0; }
#endif
/* Copyright (c) Another. */
static int scan(char *s) { return 0; }
int conf_parse(conf *c, const char *text) { return scan(strdup(text)); }
int conf_rehash(conf *c) { return 0; }
`)
	cctest.WriteFile(t, dir, "src/tests/parse.c", `static conf *shared;
static int unrelated;
static conf_option options[] = {
  CONF_INT("port"),
};
void set_up(void) { shared = conf_open(options, 0); }
void test_parse(void) {
  const char *text = "port = 1";
  int noise = 0;
`+filler+"  conf_parse(shared, text);\n}\n")
	// As a build installs it.
	tree, err := Open(t.Context(), filepath.Join(dir, "src"), builder.Header{Path: cctest.WriteFile(t, dir, "work/include/lib/conf.h", header), Include: "lib/conf.h"})
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

func TestAllThatACallNeeds(t *testing.T) {
	tree := confTree(t, confHeader)
	f := tree.Function(t.Context(), "conf_parse", "")
	cctest.Expect(t, "the declaration", f.Declaration, "src/conf.h:", "Reads text.")
	cctest.Expect(t, "the lifecycle", f.Lifecycle, "conf_close_file(", "conf * conf_open(")
	cctest.Expect(t, "the types", f.Types, "} conf_option;", "(*conf_reader)")
	cctest.Expect(t, "the macros", f.Macros, "#define CONF_OPTION(", "#define CONF_INT(", "!CONF_UNUSED")
	cctest.Expect(t, "the callers", f.Callers, "static conf *shared;", `CONF_INT("port")`, "shared = conf_open(", `text = "port = 1"`, "conf_parse(shared", "!unrelated", "!noise")
	cctest.Expect(t, "the callees", f.Callees, "int scan(", "!char *strdup", "!Copyright")
	cctest.Expect(t, "the include", tree.Include("harness.c", f.Declaration.File), `"lib/conf.h"`)
	if !tree.IsPublic(t.Context(), "conf_parse", "") || tree.IsPublic(t.Context(), "conf_rehash", "") || tree.Whole(t.Context(), "src/private.h") != nil {
		t.Error("the private header is not told from the public one")
	}
}

func TestWholeHeadersShrink(t *testing.T) {
	whole := func(more string) []Excerpt { return confTree(t, confHeader+more).Whole(t.Context(), "src/conf.h") }
	cctest.Expect(t, "a small header", whole(""), "CONF_UNUSED", "Makes one.", "conf_parse", "!Copyright")
	cctest.Expect(t, "one with long comments", whole(strings.Repeat("/* More words. */\n", 2000)),
		"CONF_UNUSED", "/* The caller is responsible for the options. */", "*options, conf_reader read);", "!Makes one", "!More words")
	cctest.Expect(t, "one with long bodies", whole("class A { public: void f() {"+strings.Repeat("step();\n", 4000)+"} private: int hidden; };"),
		"CONF_UNUSED", "conf_parse", "void f();", "!step", "!hidden")
	if large := whole(strings.Repeat("int another_function(void);\n", 2000)); large != nil {
		t.Errorf("a large header is shown in %d bytes", len(large[0].Text))
	}
}
