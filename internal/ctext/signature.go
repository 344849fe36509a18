package ctext

import (
	"regexp"
	"strings"
)

// A Signature is the head of a C or C++ function, in parts that are each on one line.
type Signature struct {
	Result string // the type that it returns, without specifiers and export macros
	// Name has namespaces and classes, but no template arguments. It is empty if the text has no name.
	Name   string
	Params []string // without their default values
	Const  bool
}

var (
	// noise is what has brackets in a signature, and is neither name nor parameters.
	noise = regexp.MustCompile(`\(anonymous namespace\)::|__attribute__\s*\(\(.*?\)\)|\[abi:\w+\]`)
	// operator matches from the keyword up to the parameters.
	operator = regexp.MustCompile(`\boperator\b ?(?:\( ?\)|[^(]+)`)
	// called matches a name before its parameters, which `void (*f(int))(int)` tells from a type.
	called    = regexp.MustCompile(`(~?\w+)#* ?(?:\( ?(?:[^*& ]|$)|$)`)
	qualifier = regexp.MustCompile(`(?:\w+#* ?:: ?)*$`)
	specifier = regexp.MustCompile(`\b(?:static|inline|virtual|extern|explicit|constexpr|friend)\b(?: "\?*")?|\b[A-Z0-9_]*(?:API|EXPORT|IMPORT|EXTERN|LIB)\b`)
	wrapped   = regexp.MustCompile(`^[A-Z_0-9]+ ?\((.*)\)$`) // as in CJSON_PUBLIC(char *)
	template  = regexp.MustCompile(`<[^<>]*>`)
	squeeze   = strings.NewReplacer(" ", "", "#", "")
)

// ParseSignature reads a declaration, a demangled symbol or a bare name. name, if it is
// known, is the function's without its scope, and tells it from the macros around it.
func ParseSignature(text, name string) (s Signature) {
	text = oneLine(noise.ReplaceAllString(text, ""))
	masked, pattern := maskTemplates(text), called
	if name != "" {
		pattern = regexp.MustCompile(`\b(` + regexp.QuoteMeta(strings.ToValidUTF8(name, "")) + `) ?\(`)
	}
	at := operator.FindStringIndex(text)
	if at == nil || name != "" || strings.Contains(masked[:at[0]], "(") {
		if at = pattern.FindStringSubmatchIndex(masked); at == nil {
			return s
		}
		at = at[2:]
	}
	scope := qualifier.FindString(masked[:at[0]])
	s.Name = squeeze.Replace(scope) + strings.TrimSpace(text[at[0]:at[1]])
	s.Result = oneLine(specifier.ReplaceAllString(text[:at[0]-len(scope)], ""))
	s.Result = strings.TrimSpace(wrapped.ReplaceAllString(s.Result, "$1"))
	if open := strings.IndexByte(masked[at[1]:], '('); open >= 0 {
		s.readParams(text[at[1]+open+1:], masked[at[1]+open+1:])
	}
	return s
}

// readParams reads a list that has been opened, and what follows it.
func (s *Signature) readParams(text, masked string) {
	depth, start := 0, 0
	for i, c := range masked {
		switch {
		case depth == 0 && (c == ',' || c == ')'):
			if p, _, _ := strings.Cut(text[start:i], "="); strings.TrimSpace(p) != "" {
				s.Params = append(s.Params, strings.TrimSpace(p))
			}
			if start = i + 1; c == ')' {
				s.Const = strings.HasPrefix(strings.TrimSpace(text[start:]), "const")
				return
			}
		case c == '(' || c == '[':
			depth++
		case c == ')' || c == ']':
			depth = max(depth-1, 0)
		}
	}
}

var (
	lastName = regexp.MustCompile(`^(.*[\s*&])(\w+) ?((?:\[.*\])?)$`)
	typeWord = regexp.MustCompile(`^(?:void|bool|char|short|int|long|float|double|unsigned|signed|const)$`)
)

// SplitParam returns the type of one of a signature's Params, and its name if it has one.
func SplitParam(param string) (typ, name string) {
	if m := lastName.FindStringSubmatch(param); m != nil && !typeWord.MatchString(m[2]) && m[1] != "const " && m[1] != "struct " {
		return strings.TrimSpace(m[1] + m[3]), m[2]
	}
	return param, ""
}

// SplitName returns the scope and the last part of a qualified name, without spaces and template arguments.
func SplitName(qualified string) (scope, name string) {
	scope, symbol, isOperator := strings.Cut("::"+squeeze.Replace(qualified), "::operator")
	scope = squeeze.Replace(maskTemplates(scope))
	if name = "operator" + symbol; !isOperator {
		at := strings.LastIndex(scope, "::")
		scope, name = scope[:at], scope[at+2:]
	}
	return strings.Trim(scope, ":"), name
}

// maskTemplates replaces each byte of template arguments, with their brackets, by #.
func maskTemplates(text string) string {
	const maxNesting = 32
	for i := 0; i < maxNesting && template.MatchString(text); i++ {
		text = template.ReplaceAllStringFunc(text, func(arguments string) string { return strings.Repeat("#", len(arguments)) })
	}
	return text
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
