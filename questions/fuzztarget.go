package questions

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/clip"
	"branchflip/internal/toolchain"
	"branchflip/runner"
)

// othersCrate matches the files of Rust's standard library, and of the dependencies that cargo has downloaded.
var othersCrate = regexp.MustCompile(`/(?:rustc/[0-9a-f]{40}|rustlib/src|(?:registry/src|git/checkouts)/[^/]+-[0-9a-f]{16})/.*\.rs$`)

// withoutGlue returns a stack from the first call that a Rust harness makes.
func withoutGlue(stack []runner.Call) []runner.Call {
	for len(stack) > 1 && toolchain.IsFuzzingGlue(stack[0].Function.Files[0]) {
		stack = stack[1:]
	}
	return stack
}

var fuzzTargetPreamble = regexp.MustCompile(`(?m)^\s*(?://|#!\[|use libfuzzer_sys|extern crate).*\n|^\s*\n`)

// findFuzzTarget returns the text of a Rust harness, or "". rustc maps no code to the body of fuzz_target!, so no slice shows it.
func (b *builder) findFuzzTarget() string {
	for _, f := range b.target.Coverage().Functions {
		if !f.IsRust() || !toolchain.IsFuzzingGlue(f.Files[0]) || !f.IsHarness() {
			continue
		}
		for _, built := range slices.DeleteFunc(b.target.CallingFiles(f), toolchain.IsFuzzingGlue) {
			if text := b.tree.file(built).text; text != nil {
				code := strings.TrimSpace(string(fuzzTargetPreamble.ReplaceAll(text, nil)))
				return "// " + path.Base(built) + "\n" + clip.Ends(code, longestEntry, "\n"+omitted+"\n") + "\n\n"
			}
		}
	}
	return ""
}
