package questions

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/ctext"
	"branchflip/llvmcov"
)

// Reason says why a branch outcome did not become a question.
type Reason string

// Questions that cannot be asked or scored are always dropped.
const (
	MissingSource    Reason = "missing_source"
	MergedFunction   Reason = "merged_function"   // its counts mix several static functions
	UnclearCondition Reason = "unclear_condition" // a macro or the compiler hides what the condition is
	Undecidable      Reason = "undecidable"       // the counts do not tell whether a seed has the outcome
	Unstable         Reason = "unstable"          // replays of the seed disagree
	TooLong          Reason = "too_long"          // the prompt cannot fit the budget
	OverLimit        Reason = "over_limit"
)

// Options.All keeps questions that are of little use.
const (
	JunkFlips         Reason = "junk_flips"
	Common            Reason = "common" // so many seeds have the outcome that any ordinary input is a right answer
	AllocationFailure Reason = "allocation_failure"
	Assertion         Reason = "assertion"
	ConstantConfig    Reason = "constant_configuration"
	StartUp           Reason = "start_up"
	HarnessSetting    Reason = "harness_setting" // only the harness's calls of an API decide it
	Duplicate         Reason = "duplicate"       // another copy of the same source is asked about
	FunctionQuota     Reason = "function_quota"
)

var (
	assertionName = regexp.MustCompile(`(?i)assert|unreachable|^(?:never|always|testcase|dcheck\w*)$`)
	impossible    = regexp.MustCompile(`(?i)^\W*\w*(?:assert|unreachable|internal_error|error_internal)`)
	allocator     = regexp.MustCompile(`(?i:\w*(?:alloc|strn?dup|asprintf|mprintf)\w*\s*\()|\bnew\b`)
	outOfMemory   = regexp.MustCompile(`(?i)nomem|no_memory|out.?of.?mem|alloc_?(?:fail|err)|bad_alloc|(?:\b|_)oom|errmem`)
	nullTest      = regexp.MustCompile(`^!?\s*(?:(?:NULL|nullptr|0)\s*[!=]=\s*)?(\*?[\w.>\[\]-]+)(?:\s*[!=]=\s*(?:NULL|nullptr|0))?$`)
	likelihood    = regexp.MustCompile(`^(?i:\w*likely)\s*(\(.*\))$`)
	configName    = regexp.MustCompile(`(?i)config|debug|verbos|option|setting`)
	readsInput    = regexp.MustCompile(`\b(?:f?read|pread|f?getc|f?gets|getchar|getline|getdelim|f?scanf|mmap|stdin|cin|ifstream|f?open|argv)\b`)
)

// bare returns a condition without parentheses and hints to the optimiser.
func bare(text string) string {
	if m := likelihood.FindStringSubmatch(text); m != nil && unwrap(m[1]) != m[1] {
		return unwrap(m[1])
	}
	return unwrap(text)
}

// fewSeeds is how many seeds may have an outcome that is asked about, however small the corpus.
const fewSeeds = 7

// useless says why no input is likely to steer a candidate, or returns "".
func (b *builder) useless(c *candidate) Reason {
	for _, run := range b.nullTallies(c.function) {
		if run[c.branch].Side(c.want).Max > 0 {
			return JunkFlips
		}
	}
	if int(c.hadBy) > max(b.survey.runs/4, fewSeeds) {
		return Common
	} else if c.witness != none {
		return "" // it has been steered
	}
	f, text := c.function, bare(c.condition.text)
	behind := b.untakenArm(c)
	isAssertion := func(m *macro) bool { return assertionName.MatchString(m.name) }
	switch {
	case f.statementAt(c.at).silent, slices.ContainsFunc(c.condition.macros, isAssertion), impossible.Match(behind),
		assertionName.MatchString(wordAt([]byte(text), 0)) && strings.Contains(text, "("):
		return Assertion
	case !f.source.preprocessed:
	case outOfMemory.MatchString(text), len(behind) < 200 && outOfMemory.Match(behind) && !strings.ContainsAny(strings.ReplaceAll(text, "->", ""), "<>"),
		f.testsAllocation(text, c.at):
		return AllocationFailure
	case c.condition.kind == expressionCondition && b.isConstant(f, text):
		return ConstantConfig
	}
	return ""
}

// untakenArm returns the text of an arm of a candidate's if statement that no seed ran.
func (b *builder) untakenArm(c *candidate) []byte {
	f, s := c.function, c.function.statementAt(c.at)
	for _, arm := range s.inner {
		if s.kind == controlStatement && arm.count.Eval(f.Counters(b.survey.total)) <= 0 {
			var text []byte
			arm.walk(func(inner *statement) {
				if len(inner.inner) == 0 && (!inner.silent || len(arm.inner) <= 1) && len(text) < 400 {
					text = append(text, f.source.oneLine(inner.lo, inner.hi)...)
				}
			})
			return text
		}
	}
	return nil
}

// testsAllocation reports a null test of what an allocator has just returned.
func (f *function) testsAllocation(text string, at int) bool {
	if allocator.MatchString(text) && !strings.ContainsAny(strings.ReplaceAll(text, "->", ""), "<>") {
		return true
	}
	m := nullTest.FindStringSubmatch(text)
	if m == nil {
		return false
	}
	code := f.code(f.lo, at)
	for end := len(code); ; {
		if end = bytes.LastIndex(code[:end], []byte(m[1])); end < 0 {
			return false
		}
		rest := code[skipSpace(code, end+len(m[1])):]
		if !ctext.IsWordByte(byteAt(code, end-1)) && byteAt(rest, 0) == '=' && byteAt(rest, 1) != '=' {
			value, _, _ := bytes.Cut(rest, []byte(";"))
			return allocator.Match(value)
		}
	}
}

// isConstant reports a condition on the environment, or only on variables at
// file scope that no input changes.
func (b *builder) isConstant(f *function, text string) bool {
	code, defined := ctext.Mask([]byte(text)), b.tree.definitions()
	found := false
	for at, word := range ctext.Words(code) {
		name := string(word)
		if m := f.lookupMacro(name); m != nil && m.params == nil && defined.variables[m.body] {
			name = m.body
		}
		switch m := f.lookupMacro(name); {
		case name == "getenv":
			return true
		case keywords[name] && name != "this" || ctext.IsMember(code, at):
		case f.locals()[name] || bytes.ContainsAny(code, "[*") || bytes.Contains(code, []byte("->")):
			return false
		case defined.variables[name]:
			if ran, anywhere := b.writers()[name]; ran || anywhere && !configName.MatchString(name) {
				return false
			}
			found = true
		case (m == nil || m.params != nil) && defined.constants[name] == "":
			return false
		}
	}
	return found
}

// findWriters returns the variables at file scope that some function changes
// after start-up, and for each whether a seed ran such a function.
func (b *builder) findWriters() map[string]bool {
	written, defined := map[string]bool{}, b.tree.definitions()
	for _, mapped := range b.target.Coverage().Functions {
		f := b.tree.function(mapped)
		if f == nil || f.Name == "LLVMFuzzerInitialize" {
			continue
		}
		texts := [][]byte{f.code(f.lo, f.hi)}
		for _, m := range f.usedMacros() {
			texts = append(texts, m.code)
		}
		for _, code := range texts {
			for name, changed := range variables(code) {
				if m := defined.macros[name]; m != nil {
					name = m.body
				}
				if changed && defined.variables[name] {
					written[name] = written[name] || mapped.Entries(b.survey.total) > 0
				}
			}
		}
	}
	return written
}

// findNullTallies returns those of each null input in a function.
func (b *builder) findNullTallies(f *function) (tallies [][]llvmcov.Tally) {
	for _, run := range b.nulls {
		tallies = append(tallies, f.tallies(run))
	}
	return tallies
}
