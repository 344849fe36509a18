package questions

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"branchflip/internal/clip"
	"branchflip/internal/ctext"
	"branchflip/llvmcov"
)

// definitions are the macros, enumerators, constants and variables that the
// program's sources define at file scope. They are found by scanning, since a
// syntax tree of an amalgamation takes seconds and hundreds of megabytes.
type definitions struct {
	macros    map[string]*macro
	constants map[string]string
	variables map[string]bool
	vanishing map[string]bool // the macros that have an empty definition
	tables    map[string]*table
	rows      map[string][]row // by the names in them
}

func newDefinitions() *definitions {
	return &definitions{map[string]*macro{}, map[string]string{}, map[string]bool{}, map[string]bool{}, map[string]*table{}, map[string][]row{}}
}

const maxDefinition = 400 // bytes of one definition in a prompt

var includeDirective = regexp.MustCompile(`^\s*#\s*include\s*["<]([^">]+)[">]`)

func (tree *sourceTree) readDefinitions() *definitions {
	d := newDefinitions()
	var queue, dirs []string
	seen := map[string]bool{}
	visit := func(built string) {
		if !seen[built] {
			seen[built], queue = true, append(queue, built)
		}
		if dir := path.Dir(built); !seen[dir] {
			seen[dir], dirs = true, append(dirs, dir, path.Join(dir, "../include"))
		}
	}
	for _, f := range tree.program.Functions {
		for _, built := range f.Files {
			visit(built)
		}
	}
	// Headers that hold only enums and constants are not in the mapping.
	for i := 0; i < len(queue); i++ {
		for _, name := range d.scan(tree.file(queue[i])) {
			for _, dir := range append([]string{path.Dir(queue[i])}, dirs[:min(len(dirs), 64)]...) {
				if _, found := tree.Find(path.Join(dir, name)); found && !strings.HasPrefix(dir, "/usr/include") {
					visit(path.Join(dir, name))
					break
				}
			}
		}
	}
	return d
}

// scan adds a file's definitions and returns the names that it includes.
func (d *definitions) scan(f *file) (includes []string) {
	if !f.preprocessed {
		for name, text := range f.constants() {
			if _, twice := d.constants[name]; twice {
				text = ""
			}
			d.constants[name] = text
		}
		return nil
	}
	code := bytes.Clone(f.code)
	for at := 0; at < len(code); {
		end := f.directiveEnd(at)
		if line := bytes.TrimLeft(code[at:end], " \t"); len(line) > 0 && line[0] == '#' {
			if m := f.macroAt(at); m != nil {
				d.macros[m.name] = cmp.Or(d.macros[m.name], m)
				d.vanishing[m.name] = d.vanishing[m.name] || m.body == "" && m.params != nil
			} else if m := includeDirective.FindSubmatch(f.text[at:end]); m != nil {
				includes = append(includes, string(m[1]))
			}
			copy(code[at:end], bytes.Repeat([]byte(" "), end-at))
		}
		at = end + 1
	}
	for at, word := range ctext.Words(code) {
		if string(word) == "enum" {
			d.scanEnum(f, code, at)
		}
	}
	d.scanDeclarations(f, code)
	return includes
}

var enumHead = regexp.MustCompile(`^enum\b[\w\s:]*\{`)

func (d *definitions) scanEnum(f *file, code []byte, at int) {
	head := enumHead.Find(code[at:min(at+200, len(code))])
	if head == nil {
		return
	}
	open := at + len(head) - 1
	end := max(ctext.PastBrackets(code, open)-1, open+1)
	base, offset := "0", 0
	for _, item := range splitTop(oneLine(f.text[open+1:end], code[open+1:end]), ",") {
		name, value, explicit := strings.Cut(item, "=")
		if name = strings.TrimSpace(name); explicit {
			base, offset = strings.TrimSpace(value), 0
		}
		if value = base; offset > 0 {
			value = fmt.Sprintf("%s + %d", base, offset)
			if n, err := strconv.ParseInt(base, 0, 64); err == nil {
				value = strconv.FormatInt(n+int64(offset), 10)
			}
		}
		if _, known := d.constants[name]; !known && name != "" {
			d.constants[name] = fmt.Sprintf("enum { %s = %s };", name, value)
		}
		offset++
	}
}

var (
	declaration  = regexp.MustCompile(`^([\w\s:<>,*&]*[\s*&])(\w+)\s*((?:\[[^\]]*\]\s*)*)(=|;|\{)`)
	scopeOpening = regexp.MustCompile(`^(?:template\s*<[^{]*>\s*)?(?:namespace|extern|class|struct)\b[^(=]*$`)
	constType    = regexp.MustCompile(`\b(?:const|constexpr)\b`)
	notVariable  = regexp.MustCompile(`\b(?:typedef|using|namespace|class)\b|^(?:struct|union|enum)\s*$`)
)

// scanDeclarations looks at each declaration outside functions.
func (d *definitions) scanDeclarations(f *file, code []byte) {
	depth := 0 // of classes and namespaces
	for start, at := 0, 0; at < len(code); at++ {
		switch start = skipSpace(code, start); code[at] {
		case '(':
			at = ctext.PastBrackets(code, at) - 1
		case '{':
			head := code[min(start, at):at]
			d.scanTable(f, code, min(start, at), at)
			if scopeOpening.Match(head) {
				start, depth = at+1, depth+1
			} else if at = ctext.PastBrackets(code, at) - 1; !bytes.ContainsRune(head, '=') || bytes.Contains(head, []byte("operator")) {
				start = at + 1
			}
		case '}':
			start, depth = at+1, max(depth-1, 0)
		case ';':
			m := declaration.FindSubmatch(code[min(start, at):min(at+1, start+300)])
			switch {
			case m == nil || notVariable.Match(m[1]):
			case constType.Match(m[1]) && m[4][0] != ';' && d.constants[string(m[2])] == "":
				end := min(at+1, start+8*maxDefinition)
				d.constants[string(m[2])] = clip.Short(oneLine(f.text[start:end], code[start:end]), maxDefinition)
			case depth == 0 && len(m[3]) == 0:
				d.variables[string(m[2])] = true
			}
			start = at + 1
		}
	}
}

// lookupMacro prefers the definition that the function really used, since the
// sources may hold several for different configurations.
func (f *function) lookupMacro(name string) *macro {
	if m := f.usedMacros()[name]; m != nil {
		return m
	}
	return f.tree.definitions().macros[name]
}

func (f *function) findUsedMacros() map[string]*macro {
	used := map[string]*macro{}
	for _, r := range f.Regions {
		if r.Kind == llvmcov.Expansion {
			if m := f.macro(r.Expanded); m != nil {
				used[m.name] = m
			}
		}
	}
	return used
}

// define returns the definitions of the macros that a condition lies in, then of
// the names in it, then of the names in those definitions, and so on.
func (c *candidate) define() []string {
	const most = 12
	f, found, seen := c.function, []string{}, map[string]bool{}
	for _, m := range c.condition.macros {
		if c.condition.inside != "" && !seen[m.name] && !likelyName.MatchString(m.name) {
			found, seen[m.name] = append(found, clip.Short(f.withoutSilent(m.String()), 2*maxDefinition)), true
		}
	}
	queue := namesIn(c.condition.text)
	if !f.source.preprocessed { // a dot also qualifies a constant
		queue = namesIn(strings.ReplaceAll(c.condition.text, ".", " "))
	}
	if c.wantsNoLabel() {
		for _, label := range c.labels() {
			queue = append(queue, namesIn(f.labelText(label))...)
		}
	}
	for ; len(queue) > 0 && len(found) < most; queue = queue[1:] {
		if text := f.definitionOf(queue[0]); text != "" && !seen[queue[0]] {
			found, seen[queue[0]], queue = append(found, text), true, append(queue, namesIn(text)...)
		}
	}
	return found
}

// namesIn returns the names in a condition or a definition, without members and a macro's parameters.
func namesIn(text string) (names []string) {
	code := ctext.Mask([]byte(text))
	var own []string
	if head := defineHead.FindSubmatch(code); head != nil {
		own, code = namesIn(string(head[2])), code[len(head[0]):]
	}
	for at, word := range ctext.Words(code) {
		if name := string(word); !keywords[name] && !ctext.IsMember(code, at) && !slices.Contains(own, name) {
			names = append(names, name)
		}
	}
	return names
}

// findDefinition returns that of a macro, an enumerator, a constant or a table, or "".
func (f *function) findDefinition(name string) string {
	defined := f.tree.definitions()
	switch m := f.lookupMacro(name); {
	case m != nil && likelyName.MatchString(name), m == nil && f.locals()[name]:
		return ""
	case m != nil:
		if text, ok := f.workedOut(m); ok {
			return text
		}
		return clip.Short(m.String(), maxDefinition)
	case f.source.constants()[name] != "":
		return f.source.constants()[name]
	case defined.constants[name] == "" && defined.tables[name] != nil:
		return defined.tables[name].String()
	}
	return defined.constants[name]
}

var likelyName = regexp.MustCompile(`(?i)(?:^|_)(?:un)?likely$`)

// withoutSilent removes assertions and compiled-out macros from a definition.
func (f *function) withoutSilent(text string) string {
	var kept []string
	for _, piece := range strings.SplitAfter(text, "; ") {
		at := strings.LastIndexAny(piece, "{}") + 1
		if statement := ctext.Mask([]byte(strings.TrimSpace(piece[at:]))); len(statement) > 1 && wordAt(statement, 0) != "" && f.isSilent(statement) {
			piece = strings.TrimLeft(piece[:at]+" ", " ")
		}
		kept = append(kept, piece)
	}
	return strings.Join(kept, "")
}

// findLocals returns the names that the function declares, parameters included.
func (f *function) findLocals() map[string]bool {
	locals := map[string]bool{}
	code := f.code(f.head, f.hi)
	if !f.source.preprocessed {
		f.source.addLocals(locals, code)
	}
	for at, word := range ctext.Words(code) {
		// A declared name follows its type, perhaps with stars between them.
		typeEnd := len(bytes.TrimRight(code[:at], " \t\r\n*&"))
		start, previous := wordBefore(code, typeEnd)
		next := byteAt(code, skipSpace(code, at+len(word)))
		if previous == "" || ctext.IsDigit(previous[0]) || strings.IndexByte("=;,[):{", next) < 0 || jumpWords[previous] {
			continue
		}
		opening := byteAt(code, skipSpaceBack(code, start)-1)
		if f.head+at < f.lo || !bytes.ContainsAny(code[typeEnd:at], "*&") || ctext.IsWordByte(opening) || strings.IndexByte(";{}", opening) >= 0 {
			locals[string(word)] = true
		}
	}
	return locals
}

var jumpWords = set([]string{"return", "goto", "break", "continue", "throw", "else", "case"})
