package lookup

import (
	"context"
	"path"
	"regexp"
	"strings"

	sitter "github.com/smacker/go-tree-sitter"
	"github.com/smacker/go-tree-sitter/c"
	"github.com/smacker/go-tree-sitter/cpp"

	"branchflip/internal/ctext"
	"branchflip/internal/syntax"
)

// maxDepth bounds the nesting of syntax that is looked into.
const maxDepth = 200

// A file keeps what was found in its syntax tree, which is too large to keep itself.
type file struct {
	path   string
	public bool // known to be a header for the library's users
	// code is text without comments, directives, decorations and the insides of literals.
	text, code []byte
	symbols    []*symbol
	included   []string // the base names of its headers
}

type kind int

const (
	function kind = iota
	typeName
	macroName
)

// A symbol is a declaration or a definition outside any function.
type symbol struct {
	file        *file
	kind        kind
	scope, name string
	lo, hi      int
	body        int    // where it starts, or 0 if there is none
	hidden      string // "static", "private", "protected" or ""
	member      bool   // written inside a class

	returns string
	params  []param
	calls   []callSite

	isClass bool
	bases   string
	public  []string // a class's members, without bodies
}

type param struct {
	typ                string
	optional, variadic bool
}

type callSite struct {
	name, receiver string
	lo, hi, args   int
}

func parse(ctx context.Context, name string, text []byte, d decorations) *file {
	f := &file{path: name, text: text, code: ctext.Mask(text)}
	for _, m := range macrosIn(f.code) {
		if d[m.name] == 0 {
			f.symbols = append(f.symbols, &symbol{file: f, kind: macroName, name: m.name, lo: m.lo, hi: m.hi})
		}
	}
	for _, m := range includeLine.FindAllSubmatch(text, -1) {
		f.included = append(f.included, path.Base(string(m[2])))
	}
	eraseDirectives(f.code)
	d.erase(f.code)

	parser := sitter.NewParser()
	defer parser.Close()
	if parser.SetLanguage(cpp.GetLanguage()); path.Ext(name) == ".c" {
		parser.SetLanguage(c.GetLanguage())
	}
	// A cancellation that comes just after the parse would write to the closed parser.
	if tree, err := parser.ParseCtx(context.WithoutCancel(ctx), nil, f.code); err == nil {
		defer tree.Close()
		f.walk(tree.RootNode(), place{})
	}
	return f
}

// A place is where in a file a node lies.
type place struct {
	scope, hidden string
	member        bool
	depth         int
}

func (f *file) add(n *sitter.Node, at place, kind kind, name string) *symbol {
	s := &symbol{file: f, kind: kind, lo: int(n.StartByte()), hi: int(n.EndByte()), hidden: at.hidden, member: at.member}
	if parent := n.Parent(); parent != nil && parent.Type() == "template_declaration" {
		s.lo = int(parent.StartByte())
	}
	s.scope, s.name = ctext.SplitName(at.scope + "::" + name)
	f.symbols = append(f.symbols, s)
	return s
}

func (f *file) walk(n *sitter.Node, at place) {
	if at.depth++; n == nil || at.depth > maxDepth {
		return
	}
	switch n.Type() {
	case "namespace_definition":
		if name := f.content(n.ChildByFieldName("name")); name != "" {
			at.scope += "::" + name
		} else {
			at.hidden = "static"
		}
		f.walk(n.ChildByFieldName("body"), at)
	case "class_specifier", "struct_specifier", "union_specifier", "enum_specifier":
		f.addType(n, at)
	case "type_definition":
		f.walk(n.ChildByFieldName("type"), at)
		for child := range syntax.NamedChildren(n) {
			if !child.Equal(n.ChildByFieldName("type")) && child.Type() != "type_qualifier" {
				name, _ := declared(child)
				f.add(n, at, typeName, f.content(name))
			}
		}
	case "alias_declaration":
		f.add(n, at, typeName, f.content(n.ChildByFieldName("name")))
	case "function_definition", "declaration", "field_declaration":
		f.walk(n.ChildByFieldName("type"), at)
		f.addFunction(n, at)
	case "translation_unit", "declaration_list", "linkage_specification", "template_declaration", "ERROR":
		for child := range syntax.NamedChildren(n) {
			f.walk(child, at)
		}
	}
}

// declared returns the name in a declarator, and the parameters if it declares a function.
func declared(n *sitter.Node) (name, params *sitter.Node) {
	for depth := 0; n != nil && depth < maxDepth; depth++ {
		switch n.Type() {
		case "function_declarator":
			params = n.ChildByFieldName("parameters")
		case "pointer_declarator", "reference_declarator", "array_declarator":
			params = nil
		case "parenthesized_declarator", "attributed_declarator", "init_declarator":
		default:
			return n, params
		}
		if inner := n.ChildByFieldName("declarator"); inner != nil {
			n = inner
		} else {
			n = n.NamedChild(0)
		}
	}
	return nil, nil
}

var staticWord = regexp.MustCompile(`\bstatic\b`)

func (f *file) addFunction(n *sitter.Node, at place) {
	name, params := declared(n.ChildByFieldName("declarator"))
	if params == nil {
		return
	}
	s := f.add(n, at, function, f.content(name))
	if s.returns = f.plain(int(n.StartByte()), int(name.StartByte())); !at.member && !isHeader(f.path) && staticWord.MatchString(s.returns) {
		s.hidden = "static"
	}
	for p := range syntax.NamedChildren(params) {
		typ := f.content(p)
		if value := p.ChildByFieldName("default_value"); value != nil {
			typ = strings.TrimSuffix(f.plain(int(p.StartByte()), int(value.StartByte())), "=")
		}
		if typ != "void" {
			s.params = append(s.params, param{typ: typ, optional: p.Type() == "optional_parameter_declaration"})
		}
	}
	if strings.Contains(f.content(params), "...") {
		s.params = append(s.params, param{optional: true, variadic: true})
	}
	if body := n.ChildByFieldName("body"); body != nil {
		s.body = int(body.StartByte())
		f.findCalls(s, body, 0)
	}
}

var callee = regexp.MustCompile(`(?:(\w*)\W*?(?:\.|->|::)\s*)?(\w+)\s*(?:<[^()]*>)?$`)

func (f *file) findCalls(s *symbol, n *sitter.Node, depth int) {
	if n.Type() == "call_expression" {
		target, args := f.content(n.ChildByFieldName("function")), n.ChildByFieldName("arguments")
		if m := callee.FindStringSubmatch(target[max(0, len(target)-120):]); m != nil && args != nil {
			s.calls = append(s.calls, callSite{m[2], m[1], int(n.StartByte()), int(n.EndByte()), int(args.NamedChildCount())})
		}
	}
	for child := range syntax.NamedChildren(n) {
		if depth < maxDepth {
			f.findCalls(s, child, depth+1)
		}
	}
}

func (f *file) addType(n *sitter.Node, at place) {
	body := n.ChildByFieldName("body")
	if body == nil {
		return
	}
	s := f.add(n, at, typeName, f.content(n.ChildByFieldName("name")))
	s.body, s.isClass = int(body.StartByte()), n.Type() == "class_specifier"
	for child := range syntax.NamedChildren(n) {
		if child.Type() == "base_class_clause" {
			s.bases, s.isClass = f.content(child), true
		}
	}
	inside := place{scope: s.scope + "::" + s.name, member: true, depth: at.depth}
	if n.Type() == "class_specifier" {
		inside.hidden = "private"
	}
	for member := range syntax.NamedChildren(body) {
		if member.Type() == "access_specifier" {
			inside.hidden, s.isClass = strings.TrimPrefix(strings.Trim(f.content(member), ": "), "public"), true
			continue
		}
		known := len(f.symbols)
		if f.walk(member, inside); inside.hidden != "" || member.Type() == "friend_declaration" {
			continue
		}
		text := f.content(member)
		if len(f.symbols) > known && f.symbols[known].kind == function {
			text, s.isClass = f.symbols[known].prototype(), true
		}
		s.public = append(s.public, text)
	}
}
