package agent

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/internal/model"
	"branchflip/internal/model/modeltest"
)

type object = map[string]any

func call(tool string, arguments any) modeltest.Response {
	return modeltest.Calls(modeltest.Call{Tool: tool, Arguments: arguments})
}

func builtinAgent(t *testing.T, server *modeltest.Server, turns int) *Chosen {
	t.Setenv("OPENAI_API_KEY", "")
	chosen, err := Choice{Model: model.Config{Name: "m", BaseURL: server.URL}, Turns: turns}.Open(t.Context())
	must(t, err)
	return chosen
}

func lastMessage(r modeltest.Request) string { return r.Messages[len(r.Messages)-1].Content }

func TestFileTools(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	secret := cctest.WriteFile(t, outside, "secret", "hidden")
	cctest.WriteFile(t, dir, "target-source/dos é.c", "int a;\r\nint b;\r\n")
	cctest.WriteFile(t, dir, "target-source/long.c", strings.Repeat("a line of the amalgamation\n", 5000))
	cctest.WriteFile(t, dir, "target-source/lib.o", "int b;\x00")
	must(t, os.Symlink(outside, filepath.Join(dir, SourceDir, "out")))
	steps := []struct {
		tool      string
		arguments any
		want      string
	}{
		{"list_files", object{"path": "."}, "target-source/\n"},
		{"read_file", object{"path": "./target-source/dos é.c", "from_line": 2}, "2\tint b;\n"},
		{"read_file", object{"path": "target-source/long.c"}, "[more from line "},
		{"read_file", object{"path": "target-source/lib.o"}, "is not text"},
		{"search", object{"pattern": "b;$"}, "target-source/dos é.c:2: int b;"},
		{"search", object{"pattern": "amalgam"}, "narrow the search"},
		{"search", object{"pattern": "hidden"}, "No line matches."},
		{"search", object{"pattern": "("}, "missing closing )"},
		{"edit_file", object{"path": "target-source/dos é.c", "old_text": "int", "new_text": ""}, "occurs 2 times"},
		{"edit_file", object{"path": "target-source/dos é.c", "old_text": "a;\nint", "new_text": "c;\nlong"}, "Written."},
		{"write_file", object{"path": "fuzz-proj/seeds/1", "content": "seed"}, "Written."},
		{"write_file", object{"path": "fuzz-proj/seeds/1"}, `"content" is missing`},
		{"write_file", object{"path": "stray.c", "content": ""}, "only files below"},
		{"delete_file", object{"path": "target-source/long.c"}, "Deleted."},
		{"read_file", object{"path": secret}, "outside the working directory"},
		{"read_file", object{"path": "target-source/out/secret"}, "escapes"},
		{"write_file", object{"path": "target-source/out/secret", "content": ""}, "Failed"},
		{"delete_file", object{"path": "fuzz-proj/../../x"}, "outside the working directory"},
		{"read_file", `{"path": `, "do not fit"},
		{"shell", object{}, `no tool named "shell"`},
	}
	var script []modeltest.Response
	for _, step := range steps {
		script = append(script, call(step.tool, step.arguments))
	}
	server := modeltest.NewServer(t, append(script, modeltest.Text("done"))...)
	usage, err := builtinAgent(t, server, 0).Work(t.Context(), Task{Dir: dir, Record: func(Entry) {}})
	must(t, err)
	for i, step := range steps {
		if got := lastMessage(server.Requests()[i+1]); !strings.Contains(got, step.want) || len(got) > maxResultBytes {
			t.Errorf("%s %v: got %.200q, want %q", step.tool, step.arguments, got, step.want)
		}
	}
	got := []string{content(dir, SourceDir, "dos é.c"), content(dir, "fuzz-proj/seeds/1"), content(dir, SourceDir, "long.c"), content(secret)}
	if strings.Join(got, "|") != "int c;\r\nlong b;\r\n|seed|(missing)|hidden" || usage.Tokens() == 0 {
		t.Errorf("files %q, usage %+v", got, usage)
	}
}

func TestLoopMakesRoomAndStops(t *testing.T) {
	dir := t.TempDir()
	cctest.WriteFile(t, dir, "big", strings.Repeat("line\n", 100))
	read := call("read_file", object{"path": "big"})
	server := modeltest.NewServer(t, read, read, modeltest.Error(400, "This model's maximum context length is 8192 tokens"), modeltest.Truncated("I will"), read)
	_, err := builtinAgent(t, server, 5).Work(t.Context(), Task{Dir: dir, Record: func(Entry) {}})
	requests := server.Requests()
	if !errors.Is(err, errLimit) || len(requests) != 6 {
		t.Fatalf("got %v after %d requests", err, len(requests))
	}
	if retry := requests[3].Prompt(); strings.Count(retry, droppedResult) != 1 || strings.Count(retry, "100\tline") != 1 {
		t.Errorf("the older result alone should be dropped:\n%s", retry)
	}
	if got := lastMessage(requests[4]); !strings.Contains(got, "cut your reply short") {
		t.Errorf("after a truncated reply: %q", got)
	}
}
