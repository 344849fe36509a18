package gen

import (
	"regexp"
	"strings"

	"branchflip/internal/clip"
	"branchflip/internal/ctext"
)

// maxHarnessSize keeps a runaway reply out of the prompts that follow it.
const maxHarnessSize = 64 << 10

// An answer is what a reply offers to build.
type answer struct {
	code   string
	script string // in place of build.sh, or ""
}

var (
	entryPoint = regexp.MustCompile(`\b(?:LLVMFuzzerTestOneInput|FUZZ_TEST|fuzzerTestOneInput)\s*\([^;{}]*\{`)
	scriptTag  = regexp.MustCompile(`(?is)<build[ _]script>(.*?)</build[ _]script>`)
	// Prompts written for OSS-Fuzz-Gen ask for these, and some end with the opening tag.
	codeTag = regexp.MustCompile(`(?im)^[ \t]*(?:</?(?:code|solution|answer|fuzz[ _]target)>)+|(?:</(?:code|solution|answer|fuzz[ _]target)>)+[ \t]*$`)
	include = regexp.MustCompile(`(?m)^\s*(?:#\s*include|import)\b`)
)

// parseReply returns the last block of a reply, after any reasoning, that defines the entry
// point. Blocks are set off by fences or tags; a reply with neither is one block.
func parseReply(text string) (a answer, ok bool) {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	if at := strings.LastIndex(text, "</think>"); at >= 0 {
		text = text[at+len("</think>"):]
	} else if strings.HasPrefix(strings.TrimSpace(text), "<think>") {
		return a, false
	}
	if m := scriptTag.FindStringSubmatch(text); m != nil {
		a.script, text = strings.TrimSpace(strings.Join(clip.Blocks(m[1]), "\n")), strings.Replace(text, m[0], "\n```\n", 1)
	}
	for _, block := range clip.Blocks(codeTag.ReplaceAllString(text, "\n```\n")) {
		code := ctext.Mask([]byte(block))
		whole := entryPoint.Match(code) && strings.Count(string(code), "{") <= strings.Count(string(code), "}")
		// A later block without includes only points out a part of the file.
		if whole && len(block) <= maxHarnessSize && (include.Match(code) || !include.MatchString(a.code)) {
			a.code = block
		}
	}
	return a, a.code != ""
}
