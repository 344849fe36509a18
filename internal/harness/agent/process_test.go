package agent

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"branchflip/internal/cctest"
	"branchflip/internal/clip"
	"branchflip/internal/model"
	"branchflip/internal/sandbox"
)

// standInClaude puts a shell script on the PATH as claude, in an environment with no login.
func standInClaude(t *testing.T, script string) {
	dir := t.TempDir()
	must(t, os.Chmod(cctest.WriteFile(t, dir, "claude", "#!/bin/sh\n"+script), 0o777))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	for _, name := range append([]string{"ANTHROPIC_BASE_URL", "ANTHROPIC_MODEL", "IS_SANDBOX"}, claudeLogins...) {
		t.Setenv(name, "")
	}
}

func work(ctx context.Context, t *testing.T, choice Choice) (task Task, entries []Entry, usage model.Usage, err error) {
	chosen, err := choice.Open(ctx)
	must(t, err)
	task = Task{
		Dir: t.TempDir(), LogDir: t.TempDir(), Instructions: "the rules", Request: "the job", Tools: new(judge).tools(),
		Record: func(e Entry) { entries = append(entries, e) }, secrets: sandbox.EnvironSecrets(chosen.key),
	}
	usage, err = chosen.Work(ctx, task)
	return task, entries, usage, err
}

func TestClaudeEnvironment(t *testing.T) {
	keyFile := cctest.WriteFile(t, t.TempDir(), "key", testKey+"\r\n")
	proxy := model.Config{Name: "sonnet", BaseURL: "http://127.0.0.1:1/v1/", APIKeyFile: keyFile}
	for name, c := range map[string]struct {
		choice      Choice
		oauth, want string
	}{
		"own key":           {Choice{}, "", "|||own||"},
		"key file":          {Choice{Model: model.Config{APIKeyFile: keyFile}}, "", "|||" + testKey + "||"},
		"proxy":             {Choice{Model: proxy}, "", "|http://127.0.0.1:1|" + testKey + "||sonnet|"},
		"proxy with no key": {Choice{Model: model.Config{BaseURL: proxy.BaseURL}}, "", "|http://127.0.0.1:1|none|||"},
		"OAuth":             {Choice{Model: proxy}, "token", "|||own|sonnet|"},
		"no checks":         {Choice{SkipPermissions: true}, "", "|||own||1"},
	} {
		t.Run(name, func(t *testing.T) {
			standInClaude(t, `printf %s "|$ANTHROPIC_BASE_URL|$ANTHROPIC_AUTH_TOKEN|$ANTHROPIC_API_KEY|$ANTHROPIC_MODEL|$IS_SANDBOX" >env
				printf %s "$CLAUDE_CONFIG_DIR" >settings; printf '%s\n' "$@" >args; cat >stdin`)
			t.Setenv("ANTHROPIC_API_KEY", "own")
			t.Setenv(oauthVariable, c.oauth)
			t.Setenv("CLAUDE_CONFIG_DIR", t.TempDir())
			c.choice.Name = "Claude"
			task, _, _, err := work(t.Context(), t, c.choice)
			must(t, err)
			if got := content(task.Dir, "env"); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
			if _, err := os.Stat(content(task.Dir, "settings")); !errors.Is(err, os.ErrNotExist) {
				t.Error("its settings are the user's, or were left behind")
			}
			args := strings.Split(content(task.Dir, "args"), "\n")
			skips, limited := slices.Contains(args, "--dangerously-skip-permissions"), slices.Contains(args, "Bash(branchflip harness agent build),Bash(branchflip harness agent check)")
			if skips != c.choice.SkipPermissions || skips == limited || args[0] != "-p" || !slices.Contains(args, "the rules") || content(task.Dir, "stdin") != "the job" {
				t.Errorf("arguments %q", args)
			}
		})
	}
}

const stream = `{"type":"system","subtype":"init"}
not JSON
{"type":"assistant","message":{"content":[{"type":"text","text":"I have $ANTHROPIC_API_KEY"},{"type":"tool_use","name":"Read","input":{"file_path":"a"}}]}}
{"type":"user","message":{"content":[{"type":"tool_result","is_error":true,"content":[{"type":"text","text":"no such file"}]}]}}
{"type":"result","subtype":"success","is_error":true,"result":"Invalid API key","total_cost_usd":0.5,"usage":{"input_tokens":1,"cache_read_input_tokens":2,"output_tokens":4}}
`

func TestClaudeStream(t *testing.T) {
	standInClaude(t, "cat <<EOF\n"+stream+"EOF\nprintf sk-test-01 >&2; echo 23456789abcdef >&2; exit 1")
	t.Setenv("ANTHROPIC_API_KEY", testKey)
	task, entries, usage, err := work(t.Context(), t, Choice{})
	want := []Entry{{Kind: Said, Text: "I have [redacted]"}, {Kind: Called, Tool: "Read", Text: `{"file_path":"a"}`}, {Kind: Returned, Text: "no such file", Failed: true}}
	if !slices.Equal(entries, want) || usage.Tokens() != 7 || usage.Cost != 0.5 || err == nil || err.Error() != "Invalid API key" {
		t.Errorf("got %+v, %+v, %v", entries, usage, err)
	}
	if logs := content(task.LogDir, "claude_stdout.log") + content(task.LogDir, "claude_stderr.log"); strings.Count(logs, "[redacted]") != 2 {
		t.Errorf("logs:\n%s", logs)
	}
}

func FuzzClaudeStream(f *testing.F) {
	f.Add(stream)
	f.Fuzz(func(t *testing.T, text string) {
		s := claudeStream{steps: map[string]model.Usage{}, record: func(e Entry) {
			if e.Kind == "" {
				t.Errorf("an entry of no kind: %+v", e)
			}
		}}
		for line := range strings.Lines(text) {
			s.read(line)
		}
	})
}

func TestStoppedCommandLeavesNoProcess(t *testing.T) {
	pids := filepath.Join(t.TempDir(), "pids")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		for ctx.Err() == nil && len(strings.Fields(content(pids))) < 2 {
			time.Sleep(10 * time.Millisecond)
		}
		cancel()
	}()
	// Agents start their shells in sessions of their own.
	_, _, _, err := work(ctx, t, Choice{Command: `trap '' TERM; setsid sh -c 'echo $$ >>"$PIDS"; exec sleep 600' & echo $$ >>"$PIDS"; wait`, Env: []string{"PIDS=" + pids}})
	if err == nil {
		t.Error("no error")
	}
	for _, pid := range strings.Fields(content(pids)) {
		if state := content("/proc", pid, "stat"); state != "(missing)" && !strings.Contains(state, ") Z ") {
			t.Errorf("still there: %s", state)
		}
	}
}

func TestLongLinesAreLeftOut(t *testing.T) {
	var got []string
	log, err := openLog(Task{LogDir: t.TempDir()}, "log", func(line string) { got = append(got, clip.Counted(line, 40)) })
	must(t, err)
	_, err = io.Copy(log, iotest.HalfReader(strings.NewReader("a\n"+strings.Repeat("x", 2*maxLineBytes+5)+"\nb")))
	must(t, err, log.close())
	if want := []string{"a\n", "[a very long line is left out]\n", "b"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
