package benchmark

import (
	"regexp"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// SourceName returns the function's name as its source spells it, with namespaces
// and classes but without template arguments: "tinyxml2::XMLDocument::Print".
// It is empty if the file has lost the name.
func (f Function) SourceName() string {
	if name, err := demangle.ToString(f.Name, demangle.NoParams, demangle.NoTemplateParams, demangleLimit); err == nil {
		return abiTag.ReplaceAllString(name, "")
	}
	return nameIn(f.Name)
}

// demangleLimit is 2^12 bytes: a short symbol can expand without bound.
var demangleLimit = demangle.MaxLength(12)

func demangled(symbol string) string { return demangle.Filter(symbol, demangleLimit) }

var (
	abiTag = regexp.MustCompile(`\[abi:\w+\]`)
	// noise is what has brackets in a signature, and is neither name nor parameters.
	noise = regexp.MustCompile(`\(anonymous namespace\)::|__attribute__\s*\(\(.*?\)\)|\[abi:\w+\]`)
	// operator matches from the keyword up to the parameters.
	operator = regexp.MustCompile(`\boperator\b\s*(\(\s*\)|[^(]+)`)
	// called matches a name before its parameters, which `void (*f(int))(int)` tells from a type.
	called   = regexp.MustCompile(`((?:\w+::)*~?\w+)\s*(?:\(\s*(?:[^*&\s]|$)|$)`)
	scope    = regexp.MustCompile(`(?:\w+::)*$`)
	template = regexp.MustCompile(`<[^<>]*>`)
)

// nameIn returns the qualified name in a signature, or "" if there is none.
func nameIn(signature string) string {
	signature = noise.ReplaceAllString(strings.TrimSpace(signature), "")
	if at := operator.FindStringIndex(signature); at != nil {
		if before := withoutTemplates(signature[:at[0]]); !strings.Contains(before, "(") {
			return scope.FindString(before) + strings.TrimSpace(signature[at[0]:at[1]])
		}
	}
	if match := called.FindStringSubmatch(withoutTemplates(signature)); match != nil {
		return match[1]
	}
	return ""
}

func withoutTemplates(text string) string {
	const maxNesting = 32
	for range maxNesting {
		shorter := template.ReplaceAllString(text, "")
		if shorter == text {
			break
		}
		text = shorter
	}
	return text
}
