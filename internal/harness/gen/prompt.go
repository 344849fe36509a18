package gen

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"branchflip/internal/clip"
	"branchflip/internal/harness"
	"branchflip/internal/harness/benchmark"
	"branchflip/internal/model"
	"branchflip/questions"
)

// A prompter words the requests about one benchmark. Each request stands alone, with the
// function's background and the last harness, so that prompts do not grow with the attempts.
type prompter struct {
	Templates
	*background
	benchmark benchmark.Benchmark
}

// A request is what a prompt asks beyond a harness for the function.
type request struct {
	step Step
	text string
}

// messages returns a prompt with as much background as fits a number of tokens. The
// examples go before the function's own declaration and source do.
func (p *prompter) messages(r request, tokens int) []model.Message {
	const essential = 2
	examples, parts := r.step == Write, p.parts
	if whole := questions.EstimateTokens([]model.Message{{Content: p.wholeHeader}}); p.withHeader != nil && 3*whole <= 2*tokens &&
		strings.Contains(p.Templates[contextTemplate], wholeVariable) {
		parts = p.withHeader
	}
	for n := len(parts); ; {
		messages := p.compose(r, parts[:n], examples)
		switch {
		case questions.EstimateTokens(messages) <= tokens || n == 0:
			return messages
		case examples && n <= essential:
			examples = false
		default:
			n--
		}
	}
}

func (p *prompter) compose(r request, parts []part, examples bool) []model.Message {
	v := values{"LANGUAGE": p.language, "FUZZ_TARGET_PATH": "/src/" + p.harness, "TYPE_SPECIFIC_PRIMING": ""}
	if p.language == "C++" {
		v["TYPE_SPECIFIC_PRIMING"] = p.fill("cpp-specific-priming-filler.txt", v)
	}
	priming := p.fill("priming.txt", v)
	if p.language == "Java" {
		priming = p.fill("java_priming.txt", v)
	}
	if v["PRIMING"] = priming; r.step == Repair {
		priming = p.fill("fixer_priming.txt", v)
	}
	messages := []model.Message{{Role: "system", Content: paragraphs(priming, p.fill(notesTemplate, v))}}
	for _, name := range p.names() {
		signature, code, _ := strings.Cut(strings.TrimSpace(p.Templates[name]), "\n")
		if examples && exampleLanguage(name) == p.language && code != "" {
			messages = append(messages,
				model.Message{Role: "user", Content: p.fill("problem.txt", values{"PROBLEM_CONTENT": strings.TrimLeft(signature, "/ ")})},
				model.Message{Role: "assistant", Content: p.fill("solution.txt", values{"SOLUTION_CONTENT": code})})
		}
	}
	background, _ := expandSections(p.Templates[contextTemplate], p.values(parts)) // checked when it was loaded
	return append(messages, model.Message{Role: "user", Content: paragraphs(p.problem(), background, r.text)})
}

func (p *prompter) problem() string {
	if p.benchmark.Function() != nil {
		return p.fill("problem.txt", values{"PROBLEM_CONTENT": p.benchmark.Subject()})
	}
	return p.fill("test_to_harness_priming.txt", values{
		"TARGET_REPO": p.benchmark.File.Project, "PROG_LANG": p.language, "TEST_SOURCE_CODE": p.test,
		"PROGRAMMING_LANGUAGE_TEXT": "", "HEADER_FILE_LANG": "", "HARNESS_HEADERS": "", "TARGET_SAMPLE_HARNESS": "",
	})
}

func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n\n")
}

// transcript is how a prompt is stored.
func transcript(messages []model.Message) string {
	var turns []string
	for _, m := range messages {
		turns = append(turns, "===== "+m.Role+" =====\n"+m.Content)
	}
	return paragraphs(turns...) + "\n"
}

// followUp returns the request after some attempts, the last of which was rejected.
func (p *prompter) followUp(ctx context.Context, history []outcome) request {
	last := history[len(history)-1]
	if last.verdict == nil {
		// The request that got no code is made again.
		asked := ""
		for len(history) > 0 && history[len(history)-1].verdict == nil {
			asked, history = history[len(history)-1].asked.text, history[:len(history)-1]
		}
		return request{Repair, paragraphs(asked, last.Detail+" Reply with the whole file in one code block, and little else.")}
	}
	v := values{
		"CODE_TO_BE_FIXED": last.answer.code, "LANGUAGE": p.language, "REASON": last.Reason,
		"ERROR_SUMMARY": last.Detail, "ERROR_MESSAGES": last.verdict.BuildErrors, "CONTEXT": "", "INSTRUCTION": "",
	}
	unlinked, invented := p.undefined(ctx, last.verdict.BuildErrors)
	hints := hintsFor(history)
	if invented != nil {
		hints = slices.Insert(hints, 0, "The project's headers do not declare "+strings.Join(invented, " or ")+". Use the functions that are shown above.")
	}
	if len(hints) > 0 {
		v["INSTRUCTION"] = p.fill("fixer_instruction.txt", values{"INSTRUCTION": "- " + strings.Join(hints, "\n- ")})
	}
	if p.script != "" && (last.answer.script != "" || unlinked) {
		offer := p.fill("build_script.txt", values{"BUILD_SCRIPT": cmp.Or(last.answer.script, withoutHeading(p.script))})
		v["INSTRUCTION"] = paragraphs(v["INSTRUCTION"], offer)
	}
	if last.Reason != string(harness.BuildFailed) {
		if crash := last.verdict.Crash; crash != nil {
			v["ERROR_MESSAGES"] = crash.Report
		}
		return request{Feedback, p.fill("feedback_problem.txt", v)}
	}
	if declarations := p.declarationsFor(ctx, last.verdict.BuildErrors); declarations != "" {
		v["CONTEXT"] = p.fill("fixer_context.txt", values{"CONTEXT_SOURCE_CODE": declarations})
	}
	v["ERROR_SUMMARY"] = "It does not build:"
	return request{Repair, p.fill("fixer_problem.txt", v)}
}

var scriptHeading = regexp.MustCompile(`\A(?:#.*\n|\n)*`)

func withoutHeading(script string) string {
	return strings.TrimSpace(scriptHeading.ReplaceAllString(script, ""))
}

// hints explain errors whose cure the compiler does not tell.
var hints = []struct {
	errors *regexp.Regexp
	text   string
}{
	{regexp.MustCompile(`undefined.*LLVMFuzzerTestOneInput`), `The entry point has C++ linkage. Declare it extern "C", under #ifdef __cplusplus in a C file.`},
	{regexp.MustCompile(`undefined (?:reference|symbol).*\w\(`), `A C library's header may need to be included inside extern "C" { }.`},
	{undefinedName, "Only the libraries of the existing harness are linked, and their static functions cannot be called."},
	{regexp.MustCompile(`multiple definition|duplicate symbol|redefinition of`), "Do not define main or any of the library's functions and types, and include no source file."},
	{regexp.MustCompile(`file not found`), "Include the project's headers by the paths shown above. A C file cannot include C++ headers, FuzzedDataProvider.h among them."},
	{regexp.MustCompile(`(?:private|protected) (?:member|constructor|destructor)`), "Objects with hidden constructors come from, and belong to, other objects. Use public members only."},
	{regexp.MustCompile(`incomplete (?:definition of )?type`), "The type is opaque. Hold a pointer to it, and get that from the library."},
}

// hintsFor returns advice on the last rejection, and what went wrong before, lest it come back.
func hintsFor(history []outcome) (advice []string) {
	last := history[len(history)-1]
	for _, hint := range hints {
		if hint.errors.MatchString(last.verdict.BuildErrors) {
			advice = append(advice, hint.text)
		}
	}
	for _, earlier := range history[:len(history)-1] {
		var text string
		switch {
		case earlier.verdict == nil || earlier.Accepted:
			continue
		case earlier.answer == last.answer:
			text = "You have sent this very file before. It has to change."
		default:
			text = "An earlier version failed too: " + cmp.Or(errorLine.FindString(earlier.verdict.BuildErrors), earlier.Detail)
		}
		if !slices.Contains(advice, text) {
			advice = append(advice, text)
		}
	}
	return advice
}

// refinement asks for the calls that an accepted harness lacks. What only waits for the right input is left to the fuzzer and its asks.
func (p *prompter) refinement(best outcome, uncalled []string) request {
	var gaps []string
	for _, b := range best.verdict.CallBlockers() {
		text := fmt.Sprintf("`%s` in %s (%s:%d) was never %t. That is up to `%s`.", b.Condition, b.Function, b.File, b.Line, b.Want, b.Call)
		if code := p.linesAround(b.File, b.Line); code != "" {
			text += "\n" + clip.Fenced("", code)
		}
		gaps = append(gaps, text)
	}
	if len(uncalled) > 0 {
		gaps = append(gaps, "No harness runs these functions. Those with the most code behind them are first:\n"+clip.Fenced("", strings.Join(uncalled, ";\n")+";"))
	}
	return request{Refine, p.fill("refine_problem.txt", values{
		"CODE_TO_BE_FIXED": best.answer.code, "NEW_LINES": strconv.Itoa(best.NewLines), "BLOCKERS": paragraphs(gaps...),
	})}
}

// title names the benchmark in a line of progress.
func (p *prompter) title() string {
	if function := p.benchmark.Function(); function != nil {
		return function.SourceName()
	}
	return p.benchmark.Subject()
}
