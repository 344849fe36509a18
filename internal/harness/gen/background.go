package gen

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/internal/ctext"
	"branchflip/internal/harness/benchmark"
	"branchflip/internal/harness/lookup"
	"branchflip/internal/store"
)

func readSource(name string) (string, error) { return store.ReadText(name, 16, "a source file") }

// A background is what the project's sources say about one benchmark.
type background struct {
	src      string // $SRC
	tree     *lookup.Tree
	fuzzer   string
	harness  string // the fuzzer's source, which is replaced, below src
	script   string // the build.sh that a reply may replace, if there is one
	language string
	test     string // the source of a test that is to become a harness

	include, header string
	notes           []string
	// parts are in the order of their worth. A prompt has as many as fit. If there is room for
	// wholeHeader, it has withHeader instead, in which that takes the place of excerpts from it.
	parts, withHeader []part
	wholeHeader       string
	found             bool
}

const wholeVariable = "whole_header"

// A part is a piece of code for one of the variables of the context's template.
type part struct{ variable, text string }

func newBackground(ctx context.Context, p *builtProject, fuzzer builder.Fuzzer, b benchmark.Benchmark) (*background, error) {
	const harnessLines, testLines = 80, 400
	src, tree := p.gate.Base().Src, p.tree
	harness := strings.TrimPrefix(fuzzer.Harness, src+"/")
	g := &background{src: src, tree: tree, fuzzer: fuzzer.Name, harness: harness, language: languageOf(harness)}
	if recipe := p.gate.Recipe(); recipe.Kind() == config.OSSFuzz {
		// It may come with the sources instead.
		if script, err := readSource(filepath.Join(recipe.Project, "build.sh")); err == nil && len(script) <= maxHarnessSize {
			g.script = script
		}
	}
	existing, err := readSource(filepath.Join(src, harness))
	if err != nil {
		return nil, err
	}
	if g.language == "C" && strings.Contains(existing, `extern "C"`) {
		g.notes = append(g.notes, `The build may compile your file as C++. Write code that is valid in both languages, and declare the entry point extern "C" under #ifdef __cplusplus.`)
	}
	example := part{"existing_harness", lookup.Clip(withoutBanner(existing), harnessLines)}
	if p.gate.Base().Library != nil {
		example.text = "" // it is blank
	}
	if b.Function() == nil {
		test, err := readSource(filepath.Join(src, path.Clean("/"+strings.TrimPrefix(b.Subject(), "/src/"))))
		if err != nil {
			return nil, fmt.Errorf("the test %s cannot be read from the project's sources: %w", b.Subject(), err)
		}
		g.test, g.parts, g.found = lookup.Clip(withoutBanner(test), testLines), []part{example}, true
		return g, nil
	}
	if m, isJava := b.Function().Method(); isJava {
		f := tree.Method(ctx, m.Class, m.Name, m.Params)
		g.parts, g.found = partsOf(f, example, nil), f.Definition.File != ""
		g.notes = []string{"Your file has to define the public class " + fuzzer.Class + "."}
		return g, ctx.Err()
	}
	name := b.Function().SourceName()
	if name == "" {
		return nil, errors.New("the benchmark does not say which function this is: correct its name")
	}
	f := tree.Function(ctx, name, b.Function().Signature)
	g.describe(f)
	g.parts = partsOf(f, example, nil)
	if whole := tree.Whole(ctx, g.header); whole != nil {
		g.withHeader = partsOf(f, example, whole)
		for _, e := range whole {
			g.wholeHeader += e.Text
		}
	}
	return g, ctx.Err()
}

func (g *background) describe(f lookup.Function) {
	g.header, g.found = f.Declaration.File, f.Declaration.File+f.Definition.File != ""
	if g.header != "" {
		if g.include = g.tree.Include(g.harness, g.header); f.NeedsExternC {
			g.include = "#ifdef __cplusplus\nextern \"C\" {\n#endif\n" + g.include + "\n#ifdef __cplusplus\n}\n#endif"
		}
	}
	if f.Hidden != "" {
		g.notes = append(g.notes, "The function is "+f.Hidden+", so the harness cannot call it directly. Reach it through the public functions that lead to it.")
	} else if g.found && g.header == "" {
		g.notes = append(g.notes, "No header was found to declare the function. Declare it yourself, or reach it through a public one.")
	}
}

// partsOf orders what is known of a function by its worth, and repeats no type of the headers that are shown whole.
func partsOf(f lookup.Function, example part, whole []lookup.Excerpt) (parts []part) {
	add := func(variable string, excerpts ...lookup.Excerpt) {
		for _, e := range excerpts {
			repeats := variable == "typedef" && slices.ContainsFunc(whole, func(header lookup.Excerpt) bool { return header.File == e.File })
			if e.Text != "" && !repeats {
				parts = append(parts, part{variable, e.String()})
			}
		}
	}
	take := func(excerpts *[]lookup.Excerpt, n int) (taken []lookup.Excerpt) {
		n = min(n, len(*excerpts))
		taken, *excerpts = (*excerpts)[:n], (*excerpts)[n:]
		return taken
	}
	if whole != nil { // which leaves less to be guessed from the insides
		f.Callees = take(&f.Callees, 2)
	}
	if f.Declaration != f.Definition {
		add("must_insert", f.Declaration)
	}
	add("func_source", f.Definition)
	add(wholeVariable, whole...)
	if len(f.Lifecycle) > 0 {
		parts = append(parts, part{"lifecycle", strings.Join(f.Lifecycle, "\n")})
	}
	add("xrefs", take(&f.Callers, 1)...)
	add("typedef", append(take(&f.Types, 6), f.Macros)...)
	if example.text != "" {
		parts = append(parts, example)
	}
	for len(f.Types)+len(f.Callers)+len(f.Callees) > 0 {
		add("typedef", take(&f.Types, 3)...)
		add("xrefs", take(&f.Callers, 1)...)
		add("callees", take(&f.Callees, 1)...)
	}
	return parts
}

// withoutBanner drops the comments at the top of a file, which are mostly its licence.
func withoutBanner(text string) string {
	return text[len(text)-len(strings.TrimLeft(string(ctext.Mask([]byte(text))), " \t\n")):]
}

// values returns the variables of the context's template, with some parts.
func (g *background) values(parts []part) values {
	v := values{
		"include_statement": g.include, "headers": g.header, "notes": strings.Join(g.notes, "\n"), "must_insert": "", "func_source": "",
		"callees": "", "typedef": "", "lifecycle": "", "xrefs": "", "tests_xrefs": "", "existing_harness": "", wholeVariable: "",
	}
	for _, p := range parts {
		v[p.variable] = strings.TrimLeft(v[p.variable]+"\n\n"+p.text, "\n")
	}
	v["CONTEXT_HEADER"], v["CONTEXT_TYPES"] = g.header, v["typedef"]
	return v
}

var (
	errorLine     = regexp.MustCompile(`(?m)(?:error:|undefined (?:reference|symbol)).*`)
	undefinedName = regexp.MustCompile(`undefined (?:reference to .|symbol: )([\w:]+)`)
	quotedName    = regexp.MustCompile("(?:['`]|symbol: )(?:const |struct |enum )*([A-Za-z_][\\w:]*)")
)

// declarationsFor returns what the headers declare under the names that compiler errors quote.
func (g *background) declarationsFor(ctx context.Context, log string) string {
	const maxNames, maxBytes = 8, 6 << 10
	var names, found []string
	for _, line := range errorLine.FindAllString(log, -1) {
		for _, m := range quotedName.FindAllStringSubmatch(line, -1) {
			if !slices.Contains(names, m[1]) && len(names) < maxNames {
				names = append(names, m[1])
			}
		}
	}
	size := 0
	for _, name := range names {
		for _, e := range g.tree.Declarations(ctx, name) {
			text := e.String()
			if e.File != g.header {
				text = g.tree.Include(g.harness, e.File) + " " + text
			}
			if size+len(text) <= maxBytes && !slices.Contains(found, text) {
				found, size = append(found, text), size+len(text)
			}
		}
	}
	return strings.Join(found, "\n\n")
}

// undefined sorts the symbols that the linker missed. It reports whether the project
// declares any of them, and returns the others.
func (g *background) undefined(ctx context.Context, log string) (declared bool, invented []string) {
	const most = 16
	for _, m := range undefinedName.FindAllStringSubmatch(log, most) {
		switch name := m[1]; {
		case name == "LLVMFuzzerTestOneInput" || slices.Contains(invented, name):
		case g.tree.Declarations(ctx, name) != nil:
			declared = true
		default:
			invented = append(invented, name)
		}
	}
	return declared, invented
}

// linesAround returns a line of a file below $SRC, marked, among its neighbours.
func (g *background) linesAround(file string, line int) string {
	const before, after = 3, 4
	text, err := readSource(filepath.Join(g.src, path.Clean("/"+file)))
	lines := strings.Split(text, "\n")
	if err != nil || line < 1 || line > len(lines) {
		return ""
	}
	lines[line-1] += " // <-- here"
	return lookup.Clip(strings.Join(lines[max(0, line-1-before):min(len(lines), line+after)], "\n"), before+1+after)
}
