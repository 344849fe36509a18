package harness

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"branchflip/internal/builder"
	"branchflip/internal/ctext"
	"branchflip/internal/harness/benchmark"
	"branchflip/internal/harness/lookup"
	"branchflip/llvmcov"
)

// node is a function of the library's source. The instances of a template share one.
type node struct {
	symbol, scope, name string
	file                string // relative to $SRC
	line                int
	static              bool
	lines               []int
	fuzzers             []string

	before, body []byte // the masked source up to its body, and its body with the macros that that uses
	callees      []*node
}

// callGraph is the library's functions, and what has been learnt of them. It is made when it is first needed.
type callGraph struct {
	mu     sync.Mutex
	nodes  []*node
	tree   *lookup.Tree
	public map[*node]bool
}

// callGraph returns the functions that the existing fuzzers can link, in the order of the source.
// Its edges go by names, so they follow function pointers and lead to every override of a method.
func (g *Gate) callGraph(ctx context.Context) (_ []*node, err error) {
	g.graph.mu.Lock()
	defer g.graph.mu.Unlock()
	if g.graph.nodes == nil {
		if g.graph.tree, err = OpenSources(ctx, g.coverage); err == nil {
			g.graph.public = map[*node]bool{}
			g.graph.nodes, err = g.findNodes(ctx)
		}
	}
	return g.graph.nodes, err
}

// isPublic reports whether a harness can call one of the graph's functions.
func (g *Gate) isPublic(ctx context.Context, n *node) bool {
	g.graph.mu.Lock()
	defer g.graph.mu.Unlock()
	public, known := g.graph.public[n]
	if !known && !n.static {
		f := n.describe()
		if public = g.graph.tree.IsPublic(ctx, f.SourceName(), f.Signature); ctx.Err() == nil {
			g.graph.public[n] = public
		}
	}
	return public
}

func (n *node) ranIn(covered lineSet) bool {
	return slices.ContainsFunc(n.lines, func(number int) bool { return covered[line{n.file, number}] })
}

func (g *Gate) findNodes(ctx context.Context) ([]*node, error) {
	type place struct {
		file string
		at   llvmcov.Position
	}
	scratch, remove, err := g.scratch()
	if err != nil {
		return nil, err
	}
	defer remove()
	byPlace, texts, wanted := map[place]*node{}, sourceTexts{}, archivedSymbols(g.coverage.Work, g.coverage.Src)
	for _, fuzzer := range g.coverage.Fuzzers {
		lib, err := g.linkable(ctx, fuzzer, wanted, scratch)
		if err != nil {
			return nil, err
		}
		for _, f := range slices.SortedFunc(maps.Keys(lib), func(a, b *llvmcov.Function) int { return cmp.Compare(a.Name, b.Name) }) {
			at := place{lib[f], f.Body().Start}
			if byPlace[at] == nil {
				byPlace[at] = g.newNode(f, lib[f], texts)
			}
			if n := byPlace[at]; !slices.Contains(n.fuzzers, fuzzer.Name) {
				n.fuzzers = append(n.fuzzers, fuzzer.Name)
			}
		}
	}
	nodes := slices.SortedFunc(maps.Values(byPlace), func(a, b *node) int {
		return cmp.Or(cmp.Compare(a.file, b.file), a.line-b.line, cmp.Compare(a.symbol, b.symbol))
	})
	byName := map[string][]*node{}
	for _, n := range nodes {
		byName[n.name] = append(byName[n.name], n)
	}
	for _, n := range nodes {
		n.findCallees(byName)
	}
	return nodes, nil
}

// linkable returns the library as a harness in a fuzzer's place could have it. A linker takes from
// an archive only what is asked for, so the fuzzer is linked again with a request for all symbols.
func (g *Gate) linkable(ctx context.Context, f builder.Fuzzer, symbols []string, scratch string) (library, error) {
	built := g.coverage
	if code, err := os.ReadFile(f.Harness); err == nil && len(symbols) > 0 && g.options.Build == nil && built.Library == nil {
		for _, symbol := range symbols {
			code = append(code, "\n__asm__(\".globl "+symbol+"\");"...)
		}
		whole, err := builder.Rebuild(ctx, built, f.Name, append(code, '\n'), builder.Options{Dir: scratch, NoSandbox: g.options.NoSandbox})
		if err == nil {
			built, f = whole, whole.Fuzzers[0]
		} else if !errors.As(err, new(*builder.Error)) && !errors.Is(err, builder.ErrNeedsFullBuild) {
			return nil, err
		} else {
			g.options.Notify.Notef("note: only the parts of the library that %s links now are ranked, since it does not link with all of them", f.Name)
		}
	}
	target, err := g.open(ctx, built, f)
	if err != nil {
		return nil, err
	}
	defer target.Close()
	return g.libraryOf(built, target)
}

func (g *Gate) newNode(f *llvmcov.Function, file string, texts sourceTexts) *node {
	body := f.Body()
	n := &node{symbol: f.Symbol(), file: file, line: body.Start.Line, static: f.Symbol() != f.Name}
	n.scope, n.name = ctext.SplitName(benchmark.Function{Name: f.Symbol()}.SourceName())
	n.lines = slices.Collect(maps.Keys(f.Lines(nil, nil)))
	text := texts.load(filepath.Join(g.coverage.Prefix, f.Files[body.File]))
	n.before, n.body = text.code[:text.offset(body.Start)], slices.Clone(text.span(body))
	for _, r := range f.Regions {
		if r.File != body.File && r.Kind == llvmcov.Code {
			n.body = append(append(n.body, ';'), texts.load(filepath.Join(g.coverage.Prefix, f.Files[r.File])).span(r.Span)...)
		}
	}
	return n
}

func (n *node) findCallees(byName map[string][]*node) {
	for at, word := range ctext.Words(n.body) {
		named := byName[string(word)]
		if named == nil {
			continue
		}
		before, after := bytes.TrimSpace(n.body[:at]), bytes.TrimSpace(n.body[at+len(word):])
		called := bytes.HasPrefix(after, []byte("("))
		member := ctext.IsMember(n.body, at)
		named = slices.DeleteFunc(slices.Clone(named), func(m *node) bool {
			switch {
			case m.static && m.file != n.file && !strings.HasPrefix(filepath.Ext(m.file), ".h"):
				return true
			case m.scope == "":
				return member // a field of that name
			case m.isConstructor():
				return !called && (len(after) == 0 || !ctext.IsWordByte(after[0]))
			}
			return !called
		})
		// A bare name means the class's own method, or the file's own function, if there is one.
		own := slices.DeleteFunc(slices.Clone(named), func(m *node) bool { return m.scope != n.scope || m.scope == "" && m.file != n.file })
		if len(own) > 0 && !member && !bytes.HasSuffix(before, []byte("::")) {
			named = own
		}
		n.callees = append(n.callees, named...)
	}
}

func (n *node) isConstructor() bool { return strings.HasSuffix("::"+n.scope, "::"+n.name) }

// closure returns the node and all that it leads to.
func (n *node) closure() []*node {
	all, seen := []*node{n}, map[*node]bool{n: true}
	for i := 0; i < len(all); i++ {
		for _, callee := range all[i].callees {
			if !seen[callee] {
				seen[callee], all = true, append(all, callee)
			}
		}
	}
	return all
}

// sourceTexts are files by their paths. One that cannot be read is empty.
type sourceTexts map[string]*sourceText

type sourceText struct {
	code  []byte // masked
	lines []int  // the offset of each
}

func (texts sourceTexts) load(path string) *sourceText {
	if texts[path] == nil {
		data, _ := contentOf(filepath.Dir(path), filepath.Base(path))
		text, at := &sourceText{code: ctext.Mask(data)}, 0
		for l := range bytes.Lines(text.code) {
			text.lines, at = append(text.lines, at), at+len(l)
		}
		texts[path] = text
	}
	return texts[path]
}

func (t *sourceText) offset(p llvmcov.Position) int {
	if p.Line < 1 || p.Line > len(t.lines) {
		return len(t.code)
	}
	return min(t.lines[p.Line-1]+max(p.Column-1, 0), len(t.code))
}

func (t *sourceText) span(s llvmcov.Span) []byte {
	start := t.offset(s.Start)
	return t.code[start:max(start, t.offset(s.End))]
}
