package harness

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"branchflip/internal/ctext"
	"branchflip/internal/harness/benchmark"
)

// notHead matches what can lie between the last statement and a function's head.
var notHead = regexp.MustCompile(`(?m)^[ \t]*#(?:.*\\\r?\n)*.*|\b(?:public|protected|private)\s*:`)

// describe reads a function's signature from its source. If macros hide that, the symbol has to do.
func (n *node) describe() benchmark.Function {
	f := benchmark.Function{Name: n.symbol, Signature: demangle.Filter(n.symbol), Params: []benchmark.Param{}}
	const longestHead = 4 << 10
	text := n.before[max(0, len(n.before)-longestHead):]
	head := ctext.ParseSignature(notHead.ReplaceAllString(string(text[bytes.LastIndexAny(text, ";{}")+1:]), " "), n.name)
	if head.Name == "" {
		return f
	}
	for _, param := range head.Params {
		if typ, name := ctext.SplitParam(param); typ != "void" {
			f.Params = append(f.Params, benchmark.Param{Name: name, Type: typ})
		}
	}
	f.ReturnType = head.Result
	f.Signature = strings.TrimSpace(head.Result + " " + strings.TrimPrefix(n.scope+"::"+n.name, "::") + "(" + strings.Join(head.Params, ", ") + ")")
	if head.Const {
		f.Signature += " const"
	}
	return f
}
