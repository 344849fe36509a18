package builtin

import (
	"go/ast"
	"go/parser"
	gotoken "go/token"
	"regexp"
	"strconv"
	"strings"
)

// lexeme matches C's strings, characters, numbers and names.
var lexeme = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.){1,8}'|\b\d[\w.]*|[A-Za-z_]\w*`)

var escape = regexp.MustCompile(`\\(?:x[0-9a-fA-F]{1,2}|[0-7]{1,3}|.)`)

// unquote returns the bytes of a string or character literal.
func unquote(literal string) string {
	return escape.ReplaceAllStringFunc(literal[1:len(literal)-1], func(e string) string {
		digits, base := e[1:], 8
		if e[1] == 'x' {
			digits, base = e[2:], 16
		}
		if n, err := strconv.ParseUint(digits, base, 16); err == nil {
			return string([]byte{byte(n)})
		}
		if i := strings.IndexByte("abefnrtv", e[1]); i >= 0 {
			return "\a\b\x1b\f\n\r\t\v"[i : i+1]
		}
		return e[1:]
	})
}

func parseInteger(literal string) (int64, bool) {
	n, err := strconv.ParseUint(strings.TrimRight(literal, "uUlL"), 0, 64)
	return int64(n), err == nil
}

// constants has the bodies of definitions, by name.
type constants map[string]string

var definition = regexp.MustCompile(`(?s)^\s*#\s*define\s+(\w+)(?:\([^)]*\))?(.*)|^[^=]*?(\w+)\s*(?:\[[^\]]*\]\s*)*=(.*)`)

func readConstants(definitions []string) constants {
	c := constants{}
	for _, text := range definitions {
		if m := definition.FindStringSubmatch(text); m != nil {
			c[m[1]+m[3]] = strings.Trim(m[2]+m[4], " \t\n{};")
		}
	}
	return c
}

var cast = regexp.MustCompile(`\(\s*(?:(?:unsigned|signed|long|short|int|char|\w+_t|[ui]\d+)\s*)+\)`)

// value returns the integer that a name stands for, if it is plain arithmetic.
func (c constants) value(name string) (int64, bool) {
	steps := 200 // definitions may be circular
	var eval func(ast.Expr) (int64, bool)
	eval = func(e ast.Expr) (int64, bool) {
		if steps--; steps < 0 {
			return 0, false
		}
		switch e := e.(type) {
		case *ast.Ident:
			body, err := parser.ParseExpr(goSyntax(c[e.Name]))
			if err != nil {
				return 0, false
			}
			return eval(body)
		case *ast.BasicLit:
			return parseInteger(e.Value)
		case *ast.ParenExpr:
			return eval(e.X)
		case *ast.UnaryExpr:
			x, ok := eval(e.X)
			return -x, ok && e.Op == gotoken.SUB
		case *ast.BinaryExpr:
			x, xOK := eval(e.X)
			y, yOK := eval(e.Y)
			n, ok := map[gotoken.Token]int64{
				gotoken.ADD: x + y, gotoken.SUB: x - y, gotoken.MUL: x * y, gotoken.OR: x | y, gotoken.AND: x & y,
				gotoken.SHL: x << uint64(y), gotoken.SHR: x >> uint64(y),
			}[e.Op]
			return n, ok && xOK && yOK
		}
		return 0, false
	}
	return eval(ast.NewIdent(name))
}

// goSyntax rewrites a C constant expression for Go's parser. The languages rank
// shifts differently, but macros nearly always bracket them.
func goSyntax(expression string) string {
	return lexeme.ReplaceAllStringFunc(cast.ReplaceAllString(expression, ""), func(l string) string {
		if l[0] == '\'' {
			var n uint64
			for _, c := range []byte(unquote(l)) {
				n = n<<8 | uint64(c)
			}
			return strconv.FormatUint(n, 10)
		}
		if n, ok := parseInteger(l); ok {
			return strconv.FormatUint(uint64(n), 10)
		}
		return l
	})
}
