package main

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"branchflip/internal/campaign"
	"branchflip/internal/cctest"
	"branchflip/questions"
)

// agentSession is the official client, connected to `branchflip mcp`.
type agentSession struct {
	*gate
	*mcp.ClientSession
}

func (g *gate) mcp(args ...string) agentSession {
	var stderr bytes.Buffer
	cmd := exec.Command("branchflip", append([]string{"mcp", "--program", g.program, "--corpus", "seeds", "-o", "new", "--findings", "found"}, args...)...)
	cmd.Dir, cmd.Stderr = g.dir, &stderr
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(g.Context(), &mcp.CommandTransport{Command: cmd, TerminateDuration: 1 << 40}, nil)
	if err != nil {
		g.Fatalf("%v: %s", err, &stderr)
	}
	g.Cleanup(func() { _ = session.Close() })
	return agentSession{g, session}
}

// call takes the arguments in pairs, and returns a tool's text. That of a failure starts with "error: ".
func (s agentSession) call(tool string, pairs ...string) string {
	s.Helper()
	args := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		args[pair[0]] = pair[1]
	}
	result, err := s.CallTool(s.Context(), &mcp.CallToolParams{Name: tool, Arguments: args})
	if err != nil {
		s.Fatal(err)
	}
	return onlyIf(result.IsError, "error: ") + result.Content[0].(*mcp.TextContent).Text
}

func (s agentSession) expect(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Errorf("got %s, without %s", text, part)
		}
	}
}

// blocker returns the id of the one whose condition holds some text, or "".
func (s agentSession) blocker(condition string, pairs ...string) string {
	s.Helper()
	var list campaign.Blockers
	if text := s.call("list_blockers", pairs...); json.Unmarshal([]byte(text), &list) != nil {
		s.Fatal(text)
	}
	if i := slices.IndexFunc(list.Blockers, func(b questions.Blocker) bool { return strings.Contains(b.Condition, condition) }); i >= 0 {
		return list.Blockers[i].ID
	}
	return ""
}

func TestMCPLeadsFromABlockerToASeed(t *testing.T) {
	g := newGate(t)
	s := g.mcp()
	id := s.blocker(gatePassword, "at", "gate.c:21")
	s.expect(s.call("read_question", "id", id), "hello big world", gatePassword, id)
	s.expect(s.call("read_source", "function", "LLVMFuzzerTestOneInput"), "{  <- column 7 is never true\n21|     0|    opened = 1;")
	s.expect(s.call("try_input", "id", id, "input", "open"), `"status":"reached"`, "never made it true")
	s.expect(s.call("add_seed", "input", "hello you"), `"accepted":false`, "not kept")

	answer := []string{"id", id, "encoding", "python", "input", "print('_'.join(['open', 'sesame', 'now']), 'x')"}
	s.expect(s.call("try_input", answer...), `"status":"inverted"`, `"accepted":false`)
	if len(g.glob("new/*")) > 0 || s.blocker(gatePassword) != id || s.blocker("0xf0") != "" {
		t.Error("trying an input has kept it")
	}
	s.expect(s.call("add_seed", answer...), `"status":"inverted"`, `"accepted":true`)
	if !g.anyHolds("new/*", gatePassword+" x\n") || s.blocker(gatePassword) != "" || s.blocker("0xf0") == "" {
		t.Error("the seed is not saved, or the blockers have not moved on")
	}
	s.expect(s.call("add_seed", "encoding", "hex", "input", "6f70656e5f736573616d655f6e6f77 20 ff"), `"outcome":"crash"`, `"accepted":false`)

	s.expect(s.call("read_question", "id", "none"), "error: no open question")
	s.expect(s.call("read_source", "file", g.path("seeds/one")), "error: the target has no code")
	s.expect(s.call("list_blockers", "function", "hush"), `error: the target has no function "hush"`)
	s.expect(s.call("try_input", "encoding", "python", "input", "1 / 0"), "error: ", "ZeroDivisionError")
	if err := s.Close(); err != nil || !g.anyHolds("found/*/finding.json", "LLVMFuzzerTestOneInput") {
		t.Errorf("it ended with %v, or the crash is no finding", err)
	}
	if g.mcp().blocker("0xf0") == "" {
		t.Error("the next session lacks the seed")
	}
}

func TestMCPFollowsAndFeedsACampaign(t *testing.T) {
	g := newGate(t)
	g.fakeQueue()
	run := g.fuzz("out", "--attach", "--plateau", "1h")
	run.until("out/results", "the seed", func(s campaign.Stats) bool { return s.Inputs == 1 })
	s := g.mcp("--campaign", "out")
	long := strings.Repeat("a", 40)
	s.expect(s.call("try_input", "input", long), `"new_outcomes":1`)
	cctest.WriteFile(t, g.path("out/default/queue"), "id:000001,src:000000", long)
	var before int
	run.until("out/results", "the fuzzer's find", func(s campaign.Stats) bool { before = s.Coverage.Total; return s.Coverage.Fuzzer > 0 })
	s.expect(s.call("try_input", "input", long), `"new_outcomes":0`)

	s.expect(s.call("add_seed", "input", gatePassword), `"accepted":true`)
	run.until("out/results", "the agent's seed", func(s campaign.Stats) bool { return s.Coverage.Total > before })
	if !g.anyHolds("out/addseeds/queue/*", gatePassword) {
		t.Error("the fuzzer was not offered the seed")
	}
}
