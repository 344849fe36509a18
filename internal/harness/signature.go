package harness

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"branchflip/internal/harness/benchmark"
)

var (
	// notHead matches what can lie between the last statement and a function's head.
	notHead   = regexp.MustCompile(`(?m)^[ \t]*#(?:.*\\\r?\n)*.*|\b(?:public|protected|private)\s*:`)
	specifier = regexp.MustCompile(`\b(?:static|inline|virtual|extern|explicit|constexpr|friend)\b(?: "\?*")?|\b[A-Z0-9_]*(?:API|EXPORT|EXTERN|LIB)\b`)
	wrapped   = regexp.MustCompile(`^[A-Z_0-9]+ ?\((.*)\)$`) // as in CJSON_PUBLIC(char *)
	qualifier = regexp.MustCompile(`(?:\w+(?:<[^<>]*>)? ?:: ?)+$`)
	lastName  = regexp.MustCompile(`^(.*[\s*&])(\w+) ?((?:\[.*\])?)$`)
	typeWord  = regexp.MustCompile(`^(?:void|bool|char|short|int|long|float|double|unsigned|signed|const)$`)
)

// describe reads a function's signature from its source. If macros hide that, the symbol has to do.
func (n *node) describe() benchmark.Function {
	f := benchmark.Function{Name: n.symbol, Signature: demangle.Filter(n.symbol), Params: []benchmark.Param{}}
	const longestHead = 4 << 10
	text := n.before[max(0, len(n.before)-longestHead):]
	head := oneLine(notHead.ReplaceAllString(string(text[bytes.LastIndexAny(text, ";{}")+1:]), " "))
	at := regexp.MustCompile(`\b` + regexp.QuoteMeta(strings.ToValidUTF8(n.name, "")) + ` ?\(`).FindStringIndex(head)
	if at == nil {
		return f
	}
	params, rest := splitParams(head[at[1]:])
	f.ReturnType = oneLine(specifier.ReplaceAllString(qualifier.ReplaceAllString(head[:at[0]], ""), ""))
	f.ReturnType = strings.TrimSpace(wrapped.ReplaceAllString(f.ReturnType, "$1"))
	for _, p := range params {
		if m := lastName.FindStringSubmatch(p); m != nil && !typeWord.MatchString(m[2]) && m[1] != "const " && m[1] != "struct " {
			f.Params = append(f.Params, benchmark.Param{Name: m[2], Type: strings.TrimSpace(m[1] + m[3])})
		} else if p != "void" {
			f.Params = append(f.Params, benchmark.Param{Type: p})
		}
	}
	f.Signature = strings.TrimSpace(f.ReturnType + " " + strings.TrimPrefix(n.scope+"::"+n.name, "::") + "(" + strings.Join(params, ", ") + ")")
	if strings.HasPrefix(strings.TrimSpace(rest), "const") {
		f.Signature += " const"
	}
	return f
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// splitParams splits a list that has been opened, without its default values, and returns what follows it.
func splitParams(text string) (params []string, rest string) {
	depth, start := 0, 0
	for i, c := range text {
		switch {
		case depth == 0 && (c == ',' || c == ')'):
			if p, _, _ := strings.Cut(text[start:i], "="); strings.TrimSpace(p) != "" {
				params = append(params, strings.TrimSpace(p))
			}
			if start = i + 1; c == ')' {
				return params, text[start:]
			}
		case c == '(' || c == '<' || c == '[':
			depth++
		case c == ')' || c == '>' || c == ']':
			depth = max(depth-1, 0)
		}
	}
	return params, ""
}
