package agent

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"branchflip/internal/builder"
	"branchflip/internal/harness"
	"branchflip/internal/model"
	"branchflip/internal/model/modeltest"
)

const steps = `{"type":"assistant","message":{"id":"a","content":[],"usage":{"input_tokens":10,"cache_read_input_tokens":90,"output_tokens":1}}}
{"type":"assistant","message":{"id":"a","content":[],"usage":{"input_tokens":10,"cache_read_input_tokens":90,"output_tokens":5}}}
{"type":"assistant","message":{"id":"b","content":[],"usage":{"input_tokens":200,"output_tokens":2}}}
`

func TestUsageOfClaudeHoweverItEnds(t *testing.T) {
	partial := model.Usage{PromptTokens: 300, CachedTokens: 90, CompletionTokens: 7, Estimated: true}
	for ending, want := range map[string]model.Usage{
		`kill -KILL $$`: partial,
		`echo '{"type":"result","subtype":"error_during_execution","is_error":true,"total_cost_usd":0,"usage":{"input_tokens":0}}'`: partial,
		`echo '{"type":"result","total_cost_usd":2,"usage":{"input_tokens":1},"modelUsage":{"m":{"inputTokens":1},"sub":{"outputTokens":8}}}'`: {
			PromptTokens: 1, CompletionTokens: 8, Cost: 2,
		},
	} {
		standInClaude(t, "cat <<EOF\n"+steps+"EOF\n"+ending)
		t.Setenv("ANTHROPIC_API_KEY", testKey)
		if _, _, usage, _ := work(t.Context(), t, Choice{}); usage != want {
			t.Errorf("%s: got %+v, want %+v", ending, usage, want)
		}
	}
	if text := (&Record{Rounds: []Round{{Ending: TimedOut, Usage: partial}}}).Text(); !strings.Contains(text, "about 307 tokens, cost unknown") {
		t.Errorf("got %s", text)
	}
}

func TestARequestThatIsBrokenOffIsBooked(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	server := modeltest.NewServerFunc(t, func(modeltest.Request) modeltest.Response {
		time.AfterFunc(50*time.Millisecond, stop)
		return modeltest.Response{Hang: true}
	})
	usage, err := builtinAgent(t, server, 0).Work(ctx, Task{Dir: t.TempDir()})
	if !errors.Is(err, context.Canceled) || usage.Tokens() == 0 || !usage.Estimated {
		t.Errorf("got %+v, %v", usage, err)
	}
}

func TestLoopSendsBackWhatServersRequire(t *testing.T) {
	const calling = `{"choices":[{"finish_reason":"tool_calls","message":{"role":"assistant","content":null,"reasoning_content":"thought %[1]d","tool_calls":[
		{"id":"c%[1]d","type":"function","function":{"name":"list_files","arguments":"{\"path\":\".\"}"},"extra_content":{"google":{"thought_signature":"signed %[1]d"}}}]}}]}`
	server := modeltest.NewServer(t, modeltest.Response{Body: fmt.Sprintf(calling, 1)}, modeltest.Response{Body: fmt.Sprintf(calling, 2)}, modeltest.Text("done"))
	_, err := builtinAgent(t, server, 0).Work(t.Context(), Task{Dir: t.TempDir(), Record: func(Entry) {}})
	must(t, err)
	messages := server.Requests()[2].Body["messages"].([]any)
	for n, at := range map[int]int{1: 2, 2: 4} {
		turn := messages[at].(object)
		extra := fmt.Sprint(turn["tool_calls"].([]any)[0].(object)["extra_content"])
		if turn["reasoning_content"] != fmt.Sprint("thought ", n) || extra != fmt.Sprintf("map[google:map[thought_signature:signed %d]]", n) {
			t.Errorf("reply %d came back as %v", n, turn)
		}
	}
}

func TestFaultsEndARunAsErrors(t *testing.T) {
	testdata, err := filepath.Abs("testdata")
	must(t, err)
	project := harness.Project{Name: "pairs", StateDir: t.TempDir(), Recipe: builder.Recipe{Project: testdata + "/pairs", Source: testdata + "/source"}}
	write := modeltest.Calls(
		modeltest.Call{Tool: "write_file", Arguments: object{
			"path": "fuzz-proj/sum_fuzzer.c", "content": strings.ReplaceAll(content("testdata/pairs/count_fuzzer.c"), "_count", "_sum"),
		}},
		modeltest.Call{Tool: "write_file", Arguments: object{"path": buildScript, "content": content("testdata/pairs/build.sh") + "fuzzer sum_fuzzer\n"}},
		modeltest.Call{Tool: CheckTool, Arguments: object{}})

	t.Run("the server's", func(t *testing.T) {
		server := modeltest.NewServer(t, write, modeltest.Error(400, "bad template"))
		record, err := Run(t.Context(), builtinAgent(t, server, 0), project, Options{Dir: t.TempDir(), Gate: quickGate})
		must(t, err)
		if err := record.Shortfall(); record.Result == nil || err == nil || !strings.Contains(err.Error(), "bad template") {
			t.Errorf("got %v with %+v", err, record)
		}
	})
	t.Run("the gate's", func(t *testing.T) {
		broken, options := errors.New("the builder is gone"), Options{Dir: t.TempDir(), Gate: quickGate}
		options.Gate.Build = func(ctx context.Context, r builder.Recipe, variant builder.Variant, o builder.Options) (*builder.Output, error) {
			if o.Contained {
				return nil, broken
			}
			return builder.Build(ctx, r, variant, o)
		}
		server := modeltest.NewServer(t, write, call("delete_file", object{"path": "fuzz-proj/sum_fuzzer.c"}), modeltest.Text("I give up."))
		if _, err := Run(t.Context(), builtinAgent(t, server, 0), project, options); !errors.Is(err, broken) || len(server.Requests()) != 1 {
			t.Errorf("got %v after %d requests", err, len(server.Requests()))
		}
		stored, err := Load(options.Dir)
		must(t, err)
		if stored.Finished || len(stored.Rounds) != 1 || stored.Rounds[0].Usage.Tokens() == 0 || stored.Rounds[0].Verdicts != nil {
			t.Errorf("stored %+v", stored)
		}
	})
}
