package lookup

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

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

// expect checks a value's text for some strings, in order. One that begins with ! must be absent.
func expect(t *testing.T, what string, value any, wants ...string) {
	t.Helper()
	text := fmt.Sprint(value)
	rest := text
	for _, want := range wants {
		if absent, ok := strings.CutPrefix(want, "!"); ok {
			if strings.Contains(text, absent) {
				t.Errorf("%s has %q:\n%s", what, absent, text)
			}
		} else if _, rest, ok = strings.Cut(rest, want); !ok {
			t.Errorf("%s lacks %q:\n%s", what, want, text)
			return
		}
	}
}

func TestCFunction(t *testing.T) {
	f := open(t, "testdata").Function(t.Context(), "path_append", "int path_append(path *, const struct step *, int)")
	expect(t, "the declaration", f.Declaration, "include/geo/path.h:21", "keep no pointer", "GEO_API(int) path_append(", "!path_prepend")
	expect(t, "the definition", f.Definition, "src/path.c:18", "GEO_API(int) path_append(", "/* \"}\" */\n}")
	expect(t, "the types", f.Types, "path;", "struct step {", "#define PATH_CLOSED 1", "} point;", "!PATH_UNUSED", "!int length")
	expect(t, "the lifecycle", f.Lifecycle, "void path_free(path *p);", "path_parse", "path_empty", "!path_prepend")
	expect(t, "the callers", f.Callers, "tests/path_test.c:5", "struct step s", "!test_null", "!test_comment")
	expect(t, "the callees", f.Callees, "static int grow")
	if !f.NeedsExternC || f.Hidden != "" {
		t.Errorf("NeedsExternC is %t and Hidden %q", f.NeedsExternC, f.Hidden)
	}
}

func TestMethod(t *testing.T) {
	f := open(t, "testdata").Function(t.Context(), "geo::Shape::scale", "void geo::Shape::scale(const char *, bool)")
	expect(t, "the declaration", f.Declaration, "by a fraction", "!whole number")
	expect(t, "the definition", f.Definition, "src/shape.cc:6")
	expect(t, "the types", f.Types, "class Shape { // in geo", `fraction = "1/2"`, "int area() const;\n", "class Scene {",
		"explicit Scene(int size);", "template <typename T> void visit(T visitor);", "!update", "!area_", "!friend")
	expect(t, "the callers", f.Callers, `"1/4"`, `!"1/3"`)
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
	expect(t, "a public header", tree.Include("fuzz/parse_fuzzer.c", "include/geo/shape.hpp"), `#include "geo/shape.hpp"`)
	expect(t, "a private header", tree.Include("fuzz/parse_fuzzer.c", "src/impl.h"), `#include "../src/impl.h"`)
	expect(t, "a method", tree.Declarations(t.Context(), "update"), "void update(); // private member of geo::Shape")
	expect(t, "a class", tree.Declarations(t.Context(), "geo::Scene"), "Shape *newShape();")
	expect(t, "a macro", tree.Declarations(t.Context(), "PATH_CLOSED"), "#define PATH_CLOSED 1")
}

func TestLongCallerInAWindowsFile(t *testing.T) {
	dir := t.TempDir()
	filler := strings.Repeat("  other();\r\n", 100)
	cctest.WriteFile(t, dir, "dé mo/A.C", "\ufeffvoid f(int);\r\nint main() {\r\n"+filler+"  int n = 1;\r\n  f(n);\r\n"+filler+"}\r\n")
	callers := open(t, dir).Function(t.Context(), "f", "void f(int)").Callers
	expect(t, "the caller", callers, "dé mo/A.C:104", "int main() {\n/* ... */", "int n = 1;\n  f(n);", "/* ... */", "!\r")
	if lines := strings.Count(fmt.Sprint(callers), "\n"); lines > callerLines {
		t.Errorf("the caller has %d lines", lines)
	}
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
