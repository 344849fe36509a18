package gen

import (
	"strings"
	"testing"
)

const someHarness = "#include <a.h>\n\nint LLVMFuzzerTestOneInput(const uint8_t *d, size_t n) {\n  f(\"</code> }\", d);\n  return 0;\n}"

func fenced(code string) string { return "Here it is:\n```c++\n" + code + "\n```\n" }

var replyForms = map[string]string{
	"fenced":              fenced(someHarness),
	"bare":                someHarness,
	"windows":             strings.ReplaceAll(fenced(someHarness), "\n", "\r\n"),
	"tags":                "<solution>\n<code>" + someHarness + "</code>\n</solution>\nThat is all.",
	"tag left open":       someHarness + "\n</solution>",
	"fence left open":     "```c\n" + someHarness,
	"after reasoning":     "<think>" + fenced(strings.Replace(someHarness, "f(", "g(", 1)) + "</think>" + someHarness,
	"after a draft":       fenced(strings.Replace(someHarness, "f(", "g(", 1)) + fenced(someHarness),
	"before a command":    fenced(someHarness) + "```sh\nnm a.out | grep LLVMFuzzerTestOneInput\n```",
	"before a quotation":  fenced(someHarness) + fenced("int LLVMFuzzerTestOneInput(...) { ... }"),
	"before a cut second": fenced(someHarness) + "```\n" + someHarness[:70],
}

func TestReplyForms(t *testing.T) {
	for name, reply := range replyForms {
		if got, ok := parseReply(reply); !ok || got != (answer{code: someHarness}) {
			t.Errorf("%s: got %q", name, got)
		}
	}
	for _, script := range []string{"<build_script>\nmake\n</build_script>", "<Build Script>\n```bash\nmake\n```\n</Build Script>"} {
		if got, _ := parseReply("<fuzz target>" + someHarness + "</fuzz target>\n" + script); got != (answer{someHarness, "make"}) {
			t.Errorf("with %q: got %q", script, got)
		}
	}
}

func TestRepliesWithoutCode(t *testing.T) {
	for _, reply := range []string{
		"", "I would define LLVMFuzzerTestOneInput.", fenced("int main() {}"), "```\n" + someHarness[:70], "<think>" + fenced(someHarness),
		fenced("// int LLVMFuzzerTestOneInput() {}"), fenced(someHarness + strings.Repeat("//\n", maxHarnessSize)),
	} {
		if got, ok := parseReply(reply); ok {
			t.Errorf("%.80q gave %.80q", reply, got)
		}
	}
}

func FuzzParseReply(f *testing.F) {
	for _, reply := range replyForms {
		f.Add(reply)
	}
	f.Fuzz(func(t *testing.T, reply string) {
		got, ok := parseReply(reply)
		if ok != (got.code != "") || len(got.code) > maxHarnessSize || !strings.Contains(strings.ReplaceAll(reply, "\r\n", "\n"), got.code) {
			t.Errorf("%q is not a piece of the reply", got.code)
		}
	})
}
