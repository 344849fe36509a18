package lookup

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/ctext"
)

// A Function is what a tree says about one. What was not found is empty, and lists are best first.
type Function struct {
	Declaration Excerpt // in a header
	Definition  Excerpt
	// Hidden is "static", "private" or "protected" if a harness cannot call the function itself.
	Hidden string
	Member bool // of a class
	// NeedsExternC reports a C function whose header does not say so to a C++ compiler.
	NeedsExternC bool

	Types []Excerpt // those in its signature, its class, and then those that they need
	// Lifecycle has the prototypes of functions that make and release values of those types.
	Lifecycle []string
	// Macros are those of its header that it, its comment or its callers name, such as the ones that build its arguments.
	Macros  Excerpt
	Callers []Excerpt
	Callees []Excerpt // the functions of its own file that it calls
}

// located is where a function is. main is its declaration, or else the best that there is; any may be nil.
type located struct {
	main, declaration, definition *symbol
	files                         []*file // those that mention it
	namesakes                     []*symbol
}

// locate finds a function by its qualified name. The signature chooses among overloads.
func (t *Tree) locate(ctx context.Context, name, signature string) located {
	scope, short := ctext.SplitName(name)
	word := strings.TrimPrefix(short, "~")
	if operatorName.MatchString(short) {
		word = "operator"
	}
	files := t.search(ctx, t.paths, word)
	namesakes := symbols(files, func(s *symbol) bool { return s.kind == function && s.name == short })
	wanted := slices.DeleteFunc(ctext.ParseSignature(signature, "").Params, func(p string) bool { return p == "void" || strings.HasSuffix(p, "this") })
	for i := range wanted {
		wanted[i], _ = ctext.SplitParam(wanted[i]) // a declaration may name it otherwise than the definition
	}
	fit := func(s *symbol) int {
		if (s.scope == "") != (scope == "") {
			return s.resemblance(wanted) - 50
		}
		return s.resemblance(wanted)
	}
	candidates := slices.DeleteFunc(slices.Clone(namesakes), func(s *symbol) bool { return !s.in(scope) })
	if len(candidates) == 0 {
		return located{}
	}
	sortBy(candidates, func(s *symbol) int { return 100*fit(s) + s.file.centrality() })
	best := candidates[0]
	// Declarations and definitions are paired by their parameters, but in C one name is one function.
	same := func(s *symbol) bool { return fit(s) == fit(best) || scope == "" }
	definition := find(candidates, func(s *symbol) bool { return same(s) && s.body != 0 })
	declaration := find(candidates, func(s *symbol) bool { return same(s) && isHeader(s.file.path) })
	main := cmp.Or(declaration, definition, best)
	if declaration == nil && main.hidden == "" {
		declaration = mentionInHeader(files, short)
	}
	return located{main, declaration, definition, files, namesakes}
}

// IsPublic reports whether a header that is meant for a harness lets it call a function.
func (t *Tree) IsPublic(ctx context.Context, name, signature string) bool {
	at := t.locate(ctx, name, signature)
	return at.declaration != nil && at.main.hidden == "" && t.offers(at.declaration.file.path)
}

// Function looks up a function by its qualified name. The signature chooses among overloads.
func (t *Tree) Function(ctx context.Context, name, signature string) (found Function) {
	at := t.locate(ctx, name, signature)
	if at.main == nil {
		return found
	}
	scope, _ := ctext.SplitName(name)
	found.Hidden, found.Callers = at.main.hidden, callers(at.files, at.main, at.definition, at.namesakes)
	found.Member = at.main.member
	found.Types, found.Lifecycle = t.typesOf(ctx, at.main, scope)
	if at.definition != nil {
		found.Definition, found.Callees = at.definition.source(functionLines), callees(at.definition)
	}
	if at.declaration != nil {
		header := at.declaration.file
		found.Declaration = at.declaration.source(functionLines)
		found.NeedsExternC = at.definition != nil && path.Ext(at.definition.file.path) == ".c" && !saysExternC.Match(header.text)
		found.Macros = macrosNamed(header, slices.Concat([]Excerpt{found.Declaration}, found.Callers, []Excerpt{found.Definition}, found.Callees))
	}
	return found
}

var (
	operatorName = regexp.MustCompile(`^operator\W`)
	saysExternC  = regexp.MustCompile(`extern\s*"C"|BEGIN_\w*DECLS|EXTERN_C`)
	sideline     = regexp.MustCompile(`(?i)test|example|sample|demo|fuzz|bench|contrib|third.?party|vendor`)
	manual       = regexp.MustCompile(`(?i)(?:^|/)docs?/`)
	nullTest     = regexp.MustCompile(`(?i)null_?(?:pointer|ptr|arg|param)`)
	nullArgument = regexp.MustCompile(`\b(?:NULL|nullptr)\b`)
	internal     = regexp.MustCompile(`(?i)intern|priv|impl|detail`)
)

func mentionInHeader(files []*file, name string) *symbol {
	headers := slices.DeleteFunc(slices.Clone(files), func(f *file) bool { return !isHeader(f.path) })
	sortBy(headers, (*file).centrality)
	for _, f := range headers {
		if s := f.statementWith(name); s != nil {
			return s
		}
	}
	return nil
}

// centrality ranks a library's own files above copies and tests, and public headers above others.
func (f *file) centrality() (score int) {
	if f.public {
		return 8
	}
	if !sideline.MatchString(f.path) {
		score += 4
	}
	if !internal.MatchString(f.path) {
		score += 2
	}
	if strings.Contains(f.path, "include/") {
		score++
	}
	return score
}

func symbols(files []*file, keep func(*symbol) bool) (kept []*symbol) {
	for _, f := range files {
		for _, s := range f.symbols {
			if keep(s) {
				kept = append(kept, s)
			}
		}
	}
	return kept
}

func find(all []*symbol, match func(*symbol) bool) *symbol {
	if i := slices.IndexFunc(all, match); i >= 0 {
		return all[i]
	}
	return nil
}

// sortBy puts the highest scores first.
func sortBy[T comparable](items []T, score func(T) int) {
	scores := map[T]int{}
	for _, item := range items {
		scores[item] = score(item)
	}
	slices.SortStableFunc(items, func(a, b T) int { return scores[b] - scores[a] })
}

// in reports whether a symbol may lie in a scope. Either may lack outer namespaces,
// which `using` and macros hide.
func (s *symbol) in(scope string) bool {
	if scope == "" {
		return !s.member
	}
	return s.scope == "" || strings.HasSuffix("::"+s.scope, "::"+scope) || strings.HasSuffix("::"+scope, "::"+s.scope)
}

// resemblance scores how well a function's parameters match some types.
func (s *symbol) resemblance(types []string) (score int) {
	if len(types) == len(s.params) {
		score += 100
	}
	for i, typ := range first(types, len(s.params)) {
		own := s.params[i].typ
		if strings.Count(own, "*") == strings.Count(typ, "*") && strings.Count(own, "&") == strings.Count(typ, "&") {
			score += 2
		}
		has, wants := identifiers(own), identifiers(typ)
		if slices.Contains(has, "unsigned") == slices.Contains(wants, "unsigned") {
			score++
		}
		for _, word := range wants {
			if word != "const" && slices.Contains(has, word) {
				score += 3
			}
		}
	}
	return score
}

// identifiers returns the distinct words of some code, in order.
func identifiers(code string) (words []string) {
	seen := map[string]bool{}
	for _, word := range ctext.Words([]byte(code)) {
		if !seen[string(word)] {
			words, seen[string(word)] = append(words, string(word)), true
		}
	}
	return words
}

// callees returns the largest functions that one calls, since a wrapper's work is in those, and then theirs.
func callees(caller *symbol) (excerpts []Excerpt) {
	const most = 4
	queue := []*symbol{caller}
	for i := 0; i < len(queue) && len(queue) <= most; i++ {
		known := len(queue)
		for _, c := range queue[i].calls {
			s := find(caller.file.symbols, func(s *symbol) bool {
				return s.body != 0 && s.kind == function && s.name == c.name && s.takes(c.args) && (s.scope == "" || s.scope == caller.scope && c.receiver == "")
			})
			if s != nil && !s.isFallback() && !slices.Contains(queue, s) {
				queue = append(queue, s)
			}
		}
		sortBy(queue[known:], func(s *symbol) int { return s.hi - s.lo })
	}
	for _, s := range first(queue[1:], most) {
		excerpts = append(excerpts, s.source(functionLines/2))
	}
	return excerpts
}

var lacksFeature = regexp.MustCompile(`^\s*#\s*(?:ifndef\s+|if\s*!\s*(?:defined)?[\s(]*)HAVE_`)

// isFallback reports a definition that only stands in for one that a system lacks, such as a strdup.
func (s *symbol) isFallback() bool {
	code := ctext.Mask(s.file.text[:s.lo])
	var open []bool
	for lo, hi := range directives(code) {
		switch name := string(directiveName.FindSubmatch(code[lo:hi])[1]); {
		case strings.HasPrefix(name, "if"):
			open = append(open, lacksFeature.Match(code[lo:hi]))
		case len(open) > 0 && name == "endif":
			open = open[:len(open)-1]
		case len(open) > 0 && strings.HasPrefix(name, "el"):
			open[len(open)-1] = false
		}
	}
	return slices.Contains(open, true)
}

func (s *symbol) takes(args int) bool {
	if n := len(s.params); args > n {
		return n > 0 && s.params[n-1].variadic
	}
	return args == len(s.params) || s.params[args].optional
}

// callers returns a call from each of a few functions, from as many files as there are.
// Tests, examples and tools come first, since they call from outside, as a harness must.
func callers(files []*file, target, definition *symbol, namesakes []*symbol) (excerpts []Excerpt) {
	const most = 3
	type site struct {
		in   *symbol
		call callSite
		rank int
	}
	var sites []site
	for _, f := range files {
		rank := 0
		outside := sideline.MatchString(f.path) || slices.ContainsFunc(f.symbols, func(s *symbol) bool { return s.name == "main" })
		if outside == (target.hidden == "") {
			rank = 3
		}
		if manual.MatchString(f.path) { // its listings leave things out
			rank--
		}
		for _, s := range f.symbols {
			calls := slices.DeleteFunc(slices.Clone(s.calls), func(c callSite) bool {
				return c.name != target.name || !target.takes(c.args) || s.callsOther(c, target, namesakes)
			})
			// Tests of null arguments teach nothing.
			if len(calls) == 0 || s == definition || nullTest.MatchString(s.name) {
				continue
			}
			sortBy(calls, func(c callSite) int { return -len(nullArgument.FindAll(f.code[c.lo:c.hi], -1)) })
			sites, rank = append(sites, site{s, calls[0], rank}), rank-2
		}
	}
	sortBy(sites, func(s site) int { return s.rank })
	for _, s := range first(sites, most) {
		excerpts = append(excerpts, s.in.around(s.call))
	}
	return excerpts
}

// callsOther reports whether a call in a function is to another class's method of the same name.
func (s *symbol) callsOther(c callSite, target *symbol, namesakes []*symbol) bool {
	_, class := ctext.SplitName(s.scope)
	if c.receiver != "" && c.receiver != "this" {
		declaration := regexp.MustCompile(`(\w+)[\s*&]+` + c.receiver + `\s*[;=({,)]`)
		if all := declaration.FindAllSubmatch(s.file.code[s.lo:c.lo], -1); all != nil {
			class = string(all[len(all)-1][1])
		} else {
			class = c.receiver
		}
	}
	inClass := func(s *symbol) bool { return class != "" && strings.HasSuffix("::"+s.scope, "::"+class) }
	return !inClass(target) && slices.ContainsFunc(namesakes, inClass)
}
