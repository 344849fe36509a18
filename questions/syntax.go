package questions

import (
	"regexp"
	"slices"
	"sync"

	sitter "github.com/smacker/go-tree-sitter"

	"branchflip/internal/clip"
	"branchflip/internal/ctext"
	"branchflip/internal/syntax"
	"branchflip/llvmcov"
)

// syntaxTree is that of a whole file. Its nodes are not safe for concurrent use.
type syntaxTree struct {
	sync.Mutex
	root *sitter.Node
}

// lockSyntax returns the tree of a file in a language that is not preprocessed.
func (f *file) lockSyntax() (root *sitter.Node, unlock func()) {
	f.syntax.Lock()
	if text := f.text; f.syntax.root == nil {
		if f.plainly != nil {
			text = []byte(f.plainly.Replace(string(text)))
		}
		f.syntax.root = syntax.Parse(text, f.grammar).RootNode()
	}
	return f.syntax.root, f.syntax.Unlock
}

func nodeAt(root *sitter.Node, s llvmcov.Span) *sitter.Node {
	point := func(p llvmcov.Position) sitter.Point {
		return sitter.Point{Row: uint32(p.Line - 1), Column: uint32(p.Column - 1)}
	}
	return root.NamedDescendantForPointRange(point(s.Start), point(s.End))
}

// functionAround returns the innermost function that is or holds a node, or nil.
func (l *language) functionAround(n *sitter.Node) *sitter.Node {
	for n != nil && !l.functions[n.Type()] {
		n = n.Parent()
	}
	return n
}

// findBody sets the extent of a function by its file's syntax, and returns its outline, or nil if there is no such function.
func (f *function) findBody() *statement {
	root, unlock := f.source.lockSyntax()
	defer unlock()
	body := nodeAt(root, f.Regions[0].Span)
	whole := body.Parent()
	if f.Direct == nil { // the first region is only the start of the function
		if whole = f.source.functionAround(body); whole != nil {
			body = whole.NamedChild(int(whole.NamedChildCount()) - 1)
		}
	}
	if whole == nil || body == nil {
		return nil
	}
	f.head, f.lo, f.hi = int(whole.StartByte()), int(body.StartByte()), int(body.EndByte())
	all := f.source.outline(body, 0)
	if len(all) == 1 && all[0].kind == blockStatement {
		return all[0]
	}
	return &statement{kind: blockStatement, lo: f.lo, hi: f.hi, inner: all}
}

// isArmOf reports the body or an arm of a control statement. All the grammars name those alike.
func isArmOf(control, child *sitter.Node) bool {
	field := control.ChildByFieldName
	return child == field("body") || child == field("consequence") || child == field("alternative")
}

// outline converts a statement. A label becomes a sibling of what it labels.
func (l *language) outline(n *sitter.Node, depth int) []*statement {
	s := &statement{lo: int(n.StartByte()), hi: int(n.EndByte())}
	switch kind := n.Type(); {
	case depth > maxNesting:
	case l.blocks[kind]:
		s.kind = blockStatement
		for _, child := range syntax.Parts(n) {
			if child.IsNamed() {
				s.inner = append(s.inner, l.outline(child, depth+1)...)
			}
		}
	case l.cases[kind]:
		all, end := []*statement{s}, s.hi
		for _, child := range syntax.Parts(n) {
			if sign := child.Type(); sign == ":" || sign == "->" || sign == "=>" {
				s.kind, s.hi, s.alone = caseLabel, int(child.EndByte()), sign != ":"
			} else if s.kind == caseLabel && child.IsNamed() && sign != "switch_label" {
				all = append(all, l.outline(child, depth+1)...)
			}
		}
		all[len(all)-1].hi = end // with its comma
		return all
	default:
		// An expression can have arms too, as in "let x = match y { ... };".
		if s.inner = l.arms(n, depth+1); len(s.inner) > 0 {
			s.kind = controlStatement
		}
	}
	return []*statement{s}
}

// arms returns the outermost statements below a node, apart from those of other functions.
func (l *language) arms(n *sitter.Node, depth int) (arms []*statement) {
	if l.functions[n.Type()] || depth > maxNesting {
		return nil
	}
	for _, child := range syntax.Parts(n) {
		isArm := l.controls[n.Type()] && isArmOf(n, child) || l.clauses[n.Type()] && l.controls[child.Type()]
		if l.blocks[child.Type()] || isArm && !l.clauses[child.Type()] {
			arms = append(arms, l.outline(child, depth)...)
		} else if child.ChildCount() > 0 {
			arms = append(arms, l.arms(child, depth+1)...)
		}
	}
	return arms
}

var enumDefinition = regexp.MustCompile(`\benum\s+(\w+)[^{;]*\{`)

// findConstants returns the definitions of the constants and enumerations in a file that is not preprocessed.
func (f *file) findConstants() map[string]string {
	if f.preprocessed {
		return nil
	}
	constants, p := map[string]string{}, splitter{f.code}
	add := func(m []int, end int) {
		name, end := string(f.code[m[2]:m[3]]), min(end, m[0]+8*maxDefinition)
		if _, twice := constants[name]; twice {
			constants[name] = "" // either could mislead
		} else {
			constants[name] = clip.Short(f.oneLine(m[0], end), maxDefinition)
		}
	}
	for _, m := range f.constant.FindAllSubmatchIndex(f.code, -1) {
		add(m, p.plainEnd(m[0]))
	}
	for _, m := range enumDefinition.FindAllSubmatchIndex(f.code, -1) {
		add(m, ctext.PastBrackets(f.code, m[1]-1))
	}
	return constants
}

// addLocals adds the variables of a function that is not preprocessed.
func (l *language) addLocals(locals map[string]bool, code []byte) {
	for _, m := range l.local.FindAllSubmatch(code, -1) {
		locals[string(slices.Concat(m[1:]...))] = true
	}
}
