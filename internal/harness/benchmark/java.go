package benchmark

import (
	"regexp"
	"strings"
)

// JVM is the language of a file about Java.
const JVM = "jvm"

// A Method is a function of a file about Java, where it is named as in "[org.example.Outer$Inner].parse(byte[],int)".
type Method struct {
	Class, Name string
	// Params are the types, without their type arguments.
	Params []string
}

var (
	methodName    = regexp.MustCompile(`^\[([^\]]+)\]\.([^(]+)\((.*)\)`)
	typeArguments = regexp.MustCompile(`<[^<>]*>`)
)

// Method reports whether the function is a method of Java's.
func (f Function) Method() (Method, bool) {
	m := methodName.FindStringSubmatch(f.Name)
	if m == nil {
		return Method{}, false
	}
	params := m[3]
	for typeArguments.MatchString(params) {
		params = typeArguments.ReplaceAllString(params, "")
	}
	return Method{typeArguments.ReplaceAllString(m[1], ""), m[2], strings.FieldsFunc(params, func(r rune) bool { return r == ',' || r == ' ' })}, true
}

var primitives = map[string]string{"boolean": "Z", "byte": "B", "char": "C", "short": "S", "int": "I", "long": "J", "float": "F", "double": "D"}

// Symbols matches the names that the method can have in a class file. A type variable may stand for any class.
func (m Method) Symbols() *regexp.Regexp {
	pattern := "^" + regexp.QuoteMeta(strings.ReplaceAll(m.Class, ".", "/")+"."+m.Name+"(")
	for _, param := range m.Params {
		param = strings.Replace(param, "...", "[]", 1)
		element := strings.TrimRight(param, "[]")
		switch pattern += strings.Repeat(`\[`, strings.Count(param, "[")); {
		case primitives[element] != "":
			pattern += primitives[element]
		case strings.Contains(element, "."):
			pattern += regexp.QuoteMeta("L" + strings.ReplaceAll(element, ".", "/") + ";")
		default:
			pattern += `L[^;]+;`
		}
	}
	return regexp.MustCompile(strings.ToValidUTF8(pattern, "_") + `\)`)
}
