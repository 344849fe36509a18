package lookup

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/ctext"
)

var (
	standardWord = regexp.MustCompile(`^(?:const|volatile|struct|union|enum|class|typedef|using|unsigned|signed|char|short|int|long|float|double|` +
		`void|bool|static|extern|inline|virtual|explicit|public|protected|private|std|string|FILE|s?size_t|u?int\d+_t)$`)
	releases    = regexp.MustCompile(`(?i)free|delete$|destroy|release|close|dispose|unref|clean_?up|fini(?:sh|ali[sz]e)?$|shut_?down|deinit|(?:_end|(?-i:End))$`)
	numberParam = regexp.MustCompile(`^(?:unsigned|int|long|bool)\b`)
	prepares    = regexp.MustCompile(`(?i)init|setup|create|new|open`)
	reads       = regexp.MustCompile(`(?i)parse|read|load|from|decode`)
)

// Releases reports whether a function's name says that it releases what it is given.
func Releases(name string) bool { return releases.MatchString(name) }

// typeNamed returns the definitions of a type: a structure and its typedef may be apart.
// A file that uses the type is asked first, and then the headers.
func (t *Tree) typeNamed(ctx context.Context, name string, user *file) []*symbol {
	if standardWord.MatchString(name) {
		return nil
	}
	match := func(s *symbol) bool { return s.kind == typeName && s.name == name }
	found := symbols([]*file{user}, match)
	if found == nil {
		found = symbols(t.search(ctx, t.headers, name), match)
		sortBy(found, func(s *symbol) int { return s.file.centrality() })
	}
	var kept []*symbol
	for _, s := range found {
		inside := func(outer *symbol) bool {
			return outer != s && outer.file == s.file && outer.lo < s.lo && s.hi <= outer.hi
		}
		if s.file == found[0].file && !slices.ContainsFunc(found, inside) {
			kept = append(kept, s)
		}
	}
	return first(kept, 3)
}

// typesOf returns the types that a caller of a function deals with, and how to come by their values.
func (t *Tree) typesOf(ctx context.Context, f *symbol, scope string) (types []Excerpt, lifecycle []string) {
	const maxTypes, maxNames, maxMakers = 14, 60, 8
	var shown []*symbol
	asked := map[string]bool{}
	show := func(code string, user *file) {
		for _, name := range identifiers(code) {
			if !asked[name] && len(shown) < maxTypes && len(asked) < maxNames {
				shown, asked[name] = append(shown, t.typeNamed(ctx, name, user)...), true
			}
		}
	}
	_, class := ctext.SplitName(scope)
	show(class+" "+f.parameterTypes()+" "+f.returns, f.file)

	var related []*symbol
	for _, s := range slices.Clone(shown) {
		related = append(related, t.lifecycle(ctx, s, f)...)
	}
	// A constructor is of no use without the types of its own arguments, such as a callback's.
	for _, s := range first(related, maxMakers) {
		if !s.member {
			show(s.parameterTypes(), s.file)
		}
	}
	for i := 0; i < len(shown); i++ {
		if s := shown[i]; s.isClass && !s.constructible() {
			show(t.provider(ctx, s, f), s.file)
		}
	}
	for i := 0; i < len(shown); i++ {
		if s := shown[i]; s.isClass {
			show(s.bases, s.file)
		} else {
			// A structure that is defined out of the header's sight is meant to be opaque.
			known := len(shown)
			show(s.typesUsed(), s.file)
			shown = append(shown[:known], slices.DeleteFunc(shown[known:], func(inner *symbol) bool { return inner.body != 0 && !s.file.sees(inner.file) })...)
		}
	}

	for _, s := range shown {
		excerpt := s.outline()
		if slices.ContainsFunc(shown, func(other *symbol) bool {
			return other != s && other.name == s.name && other.scope == s.scope && other.body == 0 && s.body == 0
		}) {
			excerpt.Text += " /* one of several, chosen by #if */"
		}
		if !slices.Contains(types, excerpt) {
			types = append(types, excerpt)
		}
	}
	for _, s := range related {
		line := s.prototype()
		if s.member {
			line += " // in " + s.scope
		} else if s.file != f.file {
			line += " // in " + s.file.path
		}
		outlined := func(c *symbol) bool { return s.member && c.file == s.file && c.lo < s.lo && s.hi < c.hi }
		if !slices.ContainsFunc(shown, outlined) && !slices.Contains(lifecycle, line) {
			lifecycle = append(lifecycle, line)
		}
	}
	return types, lifecycle
}

// sees reports whether a file is another, or includes it.
func (f *file) sees(other *file) bool {
	return f.path == other.path || f.includes(other.path)
}

func (f *file) includes(header string) bool { return slices.Contains(f.included, path.Base(header)) }

// provider names the class through which a harness gets an object that it cannot construct:
// a subclass that it can construct, or else a class that makes such objects.
func (t *Tree) provider(ctx context.Context, class, f *symbol) string {
	subclasses := symbols(t.search(ctx, t.headers, class.name), func(s *symbol) bool {
		return slices.Contains(identifiers(s.bases), class.name) && s.constructible() && !sideline.MatchString(s.file.path)
	})
	if subclasses != nil {
		return subclasses[0].name
	}
	if maker := find(t.lifecycle(ctx, class, f), func(m *symbol) bool { return m.member && !m.in(class.name) }); maker != nil {
		_, owner := ctext.SplitName(maker.scope)
		return owner
	}
	return ""
}

// macrosNamed returns the definitions of a header's macros that some code or its comments name, and of those that these name.
func macrosNamed(header *file, users []Excerpt) (found Excerpt) {
	const most, maxLength = 32, 600
	var names []string
	for _, user := range users {
		names = append(names, identifiers(user.Text)...)
	}
	var shown []*symbol
	for i := 0; i < len(names) && len(shown) < most; i++ {
		// Which of several definitions holds is not known.
		all := symbols([]*file{header}, func(s *symbol) bool { return s.name == names[i] })
		if len(all) == 1 && all[0].kind == macroName && all[0].hi-all[0].lo <= maxLength && !slices.Contains(shown, all[0]) {
			shown, names = append(shown, all[0]), slices.Insert(names, i+1, identifiers(string(header.text[all[0].lo:all[0].hi]))...)
		}
	}
	sortBy(shown, func(s *symbol) int { return -s.lo })
	for _, s := range shown {
		if found.File == "" {
			found = s.at(s.lo, "")
		}
		found.Text += padding.ReplaceAllString(strings.TrimSpace(string(header.text[s.lo:s.hi])), "$1 ") + "\n"
	}
	found.Text = Clip(found.Text, 4*most)
	return found
}

// typeInUse matches a word that a declared name or a star follows, or an unnamed parameter.
var typeInUse = regexp.MustCompile(`(\w+)(?:\s*[*&<>]|\s+[\w(])|^(?:const )?([\w:]+)$`)

func typesIn(code string) (names string) {
	for code != "" {
		m := typeInUse.FindStringSubmatchIndex(code)
		if m == nil {
			break
		}
		lo, hi := max(m[2], m[4]), max(m[3], m[5])
		names, code = names+" "+code[lo:hi], code[hi:]
	}
	return names
}

func (s *symbol) parameterTypes() (names string) {
	for _, p := range s.params {
		names += typesIn(strings.TrimSpace(p.typ))
	}
	return names
}

func (s *symbol) typesUsed() string { return typesIn(s.file.plain(s.lo, min(s.hi, s.lo+4096))) }

func (s *symbol) constructible() bool {
	return slices.ContainsFunc(s.public, func(member string) bool {
		return strings.HasPrefix(strings.TrimPrefix(member, "explicit "), s.name+"(")
	})
}

// lifecycle returns the public functions, other than one, that release or make values of a type.
// Of the makers, those that read their value from data are best, since a harness has data.
func (t *Tree) lifecycle(ctx context.Context, typ, except *symbol) []*symbol {
	const most = 20
	if text := typ.file.plain(typ.lo, typ.hi); !typ.isClass && !strings.Contains(text, "struct") && !strings.Contains(text, "*") {
		return nil // a number
	}
	rank := func(s *symbol) (rank int) {
		takes, gives := slices.Contains(identifiers(s.parameterTypes()), typ.name), slices.Contains(identifiers(s.returns), typ.name)
		switch {
		case s.kind != function || s == except || s.hidden != "" || except.file.public && !s.file.public:
			return 0
		case takes && len(s.params) == 1 && releases.MatchString(s.name):
			rank = 50
		case takes && len(s.params) == 2 && releases.MatchString(s.name) && numberParam.MatchString(s.params[1].typ):
			rank = 45 // the other takes flags, or gives an error's code
		case gives && !takes && reads.MatchString(s.name):
			rank = 40
		case gives && !takes && (prepares.MatchString(s.name) || strings.Contains(s.name, "alloc")):
			rank = 30
		case takes && prepares.MatchString(s.name), gives && !takes:
			rank = 20
		default:
			return 0
		}
		if s.file != except.file && s.file != typ.file {
			rank -= 19
		}
		return rank + s.file.centrality()
	}
	related := symbols(t.search(ctx, t.headers, typ.name), func(s *symbol) bool { return rank(s) > 0 })
	sortBy(related, rank)
	return first(related, most)
}

// Declarations returns what the headers declare under a name: functions, types and macros.
func (t *Tree) Declarations(ctx context.Context, name string) (excerpts []Excerpt) {
	const most = 4
	if _, name = ctext.SplitName(name); standardWord.MatchString(name) {
		return nil
	}
	found := symbols(t.search(ctx, t.headers, name), func(s *symbol) bool { return s.name == name })
	sortBy(found, func(s *symbol) int { return s.file.centrality() })
	for i, s := range first(found, most) {
		switch {
		case s.kind == function && s.member:
			excerpts = append(excerpts, s.at(s.lo, strings.Join(strings.Fields(s.prototype()+" // "+s.hidden+" member of "+s.scope), " ")))
		case s.kind == function:
			excerpts = append(excerpts, s.at(s.lo, s.prototype()))
		case i == 0:
			return []Excerpt{s.outline()}
		}
	}
	return excerpts
}
