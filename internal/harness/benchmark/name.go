package benchmark

import (
	"regexp"

	"github.com/ianlancetaylor/demangle"

	"branchflip/internal/ctext"
)

// SourceName returns the function's name as its source spells it, with namespaces
// and classes but without template arguments: "tinyxml2::XMLDocument::Print".
// It is empty if the file has lost the name.
func (f Function) SourceName() string {
	if m, isJava := f.Method(); isJava {
		return m.Class + "." + m.Name
	} else if name, err := demangle.ToString(f.Name, demangle.NoParams, demangle.NoTemplateParams, demangleLimit); err == nil {
		return abiTag.ReplaceAllString(name, "")
	}
	return ctext.ParseSignature(f.Name, "").Name
}

// demangleLimit is 2^12 bytes: a short symbol can expand without bound.
var demangleLimit = demangle.MaxLength(12)

// Demangled returns a symbol's signature, or the symbol if it has none.
func Demangled(symbol string) string { return demangle.Filter(symbol, demangleLimit) }

var abiTag = regexp.MustCompile(`\[abi:\w+\]`)
