package questions

import (
	"bytes"
	"regexp"
	"slices"

	"branchflip/internal/ctext"
	"branchflip/llvmcov"
)

var (
	// jumpKeyword matches a computed goto, an asm goto and __builtin_longjmp.
	jumpKeyword   = regexp.MustCompile(`\bgoto(?:\s+(?:__)?(?:volatile|inline)(?:__)?)*\s*[*(]|\b(?:__)?asm(?:__)?[\w\s]*\bgoto\b|\b__builtin_longjmp\b`)
	statementExpr = regexp.MustCompile(`\(\s*\{`)
	jumpStatement = regexp.MustCompile(`\b(?:return|goto|break|continue)\b`)
	asmStatement  = regexp.MustCompile(`\b(?:__)?asm(?:__)?\b[\w\s]*\(`)
	asmJump       = regexp.MustCompile(`(?:["\s;:]|\\[nt])(?:ret[lq]?\b|j[a-z]{1,4}(?:\s|\\t)+(?:(\d+)[fb]\b|([^\s;"\\]+)))`)
	suspension    = regexp.MustCompile(`\bco_(?:await|yield|return)\b`)
)

// unseenJumps returns the offsets of what moves control without clang's counts
// knowing. code is the mask of text.
func unseenJumps(text, code []byte) (offsets []int) {
	for _, m := range findIfHas(jumpKeyword, code, "goto", "_longjmp") {
		offsets = append(offsets, m[0])
	}
	for _, m := range statementExpr.FindAllIndex(code, -1) {
		if jumpStatement.Match(code[m[0]:ctext.PastBrackets(code, m[0])]) {
			offsets = append(offsets, m[0])
		}
	}
	for _, m := range findIfHas(asmStatement, code, "asm") {
		end := ctext.PastBrackets(code, m[1]-1)
		if operands := bytes.IndexByte(code[m[1]:end], ':'); operands >= 0 {
			end = m[1] + operands
		}
		if leavesAssembly(text[m[1]:end]) {
			offsets = append(offsets, m[0])
		}
	}
	slices.Sort(offsets)
	return offsets
}

// findIfHas spares most code the search for a pattern, each of whose matches holds one of some parts.
func findIfHas(pattern *regexp.Regexp, code []byte, parts ...string) [][]int {
	if !slices.ContainsFunc(parts, func(part string) bool { return bytes.Contains(code, []byte(part)) }) {
		return nil
	}
	return pattern.FindAllIndex(code, -1)
}

// leavesAssembly reports a return, or a jump to a label that the template does not define.
func leavesAssembly(template []byte) bool {
	return slices.ContainsFunc(asmJump.FindAllSubmatch(template, -1), func(m [][]byte) bool {
		label := slices.Concat(m[1], m[2])
		return len(label) == 0 || !bytes.Contains(template, append(label, ':'))
	})
}

// suspends reports a keyword of coroutines in the function's body, outside its lambdas.
func (f *function) suspends() bool {
	return slices.ContainsFunc(findIfHas(suspension, f.code(f.lo, f.hi), "co_"), func(m []int) bool {
		own, at := f.Body(), f.source.position(f.lo+m[0])
		return !slices.ContainsFunc(f.tree.program.Functions, func(g *llvmcov.Function) bool {
			if g.Files[g.Regions[0].File] != f.Files[own.File] {
				return false
			}
			inner := g.Body()
			return inner.Start.Compare(own.Start) > 0 && inner.Start.Compare(at) <= 0 && at.Compare(inner.End) < 0
		})
	})
}
