package report

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"branchflip/internal/cctest"
)

// patience bounds each wait for the browser. It is there to end a test that hangs.
const patience = 2 * time.Minute

// A browser is a tab of headless Chromium, driven over the DevTools pipe.
type browser struct {
	t       testing.TB
	to      *os.File
	from    *os.File
	replies *bufio.Reader
	session string
	calls   int
	// problems are exceptions, dialogs, refusals by a policy and failed loads.
	problems []string
}

func newBrowser(t testing.TB) *browser {
	t.Helper()
	home := t.TempDir()
	cmd := exec.Command(cctest.Tool(t, "chromium"), "--headless", "--remote-debugging-pipe", "--user-data-dir="+home, "--window-size=1240,900",
		"--disable-gpu", "--disable-quic", "--disable-dev-shm-usage", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	// Its sandbox does not start as root or without user namespaces, and it loads only the test's pages.
	cmd.Args = append(cmd.Args, "--no-sandbox")
	commands, to, err := os.Pipe()
	check(t, err)
	from, replies, err := os.Pipe()
	check(t, err)
	var log strings.Builder // waiting for its end waits for all the browser's processes
	cmd.ExtraFiles, cmd.Env, cmd.Stderr, cmd.WaitDelay = []*os.File{commands, replies}, append(os.Environ(), "HOME="+home), &log, 10*time.Second
	check(t, cmd.Start())
	_, _ = commands.Close(), replies.Close()
	b := &browser{t: t, to: to, from: from, replies: bufio.NewReader(from)}
	t.Cleanup(func() {
		_, _ = to.Close(), from.Close() // which makes it exit
		defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
		if _ = cmd.Wait(); b.session == "" {
			t.Log(&log)
		}
	})
	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", object{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	for _, domain := range []string{"Page", "Runtime", "Log"} {
		b.call(domain+".enable", object{}, nil)
	}
	b.call("Emulation.setFocusEmulationEnabled", object{"enabled": true}, nil)
	return b
}

type object = map[string]any

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type message struct {
	ID                    int
	Method                string
	Params, Result, Error json.RawMessage
}

func (b *browser) send(method string, params object) {
	b.calls++
	request := object{"id": b.calls, "method": method, "params": params}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	data, err := json.Marshal(request)
	check(b.t, err)
	_, err = b.to.Write(append(data, 0))
	check(b.t, err)
}

// until reads messages up to the one that is wanted.
func (b *browser) until(wanted func(message) bool) message {
	b.t.Helper()
	for {
		check(b.t, b.from.SetReadDeadline(time.Now().Add(patience)))
		data, err := b.replies.ReadBytes(0)
		if err != nil {
			b.t.Fatalf("the browser does not answer: %v; problems: %q", err, b.problems)
		}
		var m message
		check(b.t, json.Unmarshal(data[:len(data)-1], &m))
		switch {
		case wanted(m):
			return m
		case m.Method == "Runtime.exceptionThrown", m.Method == "Log.entryAdded", m.Method == "Page.javascriptDialogOpening":
			b.problems = append(b.problems, string(m.Params))
		}
	}
}

func (b *browser) call(method string, params object, result any) {
	b.t.Helper()
	b.send(method, params)
	m := b.until(func(m message) bool { return m.ID == b.calls })
	if m.Error != nil {
		b.t.Fatalf("%s: %s", method, m.Error)
	} else if result != nil {
		check(b.t, json.Unmarshal(m.Result, result))
	}
}

// eval returns the value of a script, once that is settled.
func eval[T any](b *browser, script string) T {
	b.t.Helper()
	var reply struct {
		Result           struct{ Value T }
		ExceptionDetails json.RawMessage
	}
	b.call("Runtime.evaluate", object{"expression": script, "awaitPromise": true, "returnByValue": true}, &reply)
	if reply.ExceptionDetails != nil {
		b.t.Fatalf("%s: %s", script, reply.ExceptionDetails)
	}
	return reply.Result.Value
}

// await waits for a condition, and for the page to be drawn.
func (b *browser) await(condition string) {
	b.t.Helper()
	met := eval[bool](b, fmt.Sprintf(`(async () => {
		for (const end = Date.now() + %d; Date.now() < end; await new Promise((next) => setTimeout(next, 10))) {
			if (document.querySelector("main[aria-busy=false]") && (%s)) return true;
		}
		return false;
	})()`, (patience/2).Milliseconds(), condition))
	if !met {
		b.t.Fatalf("never true: %s\nproblems: %q\n%s", condition, b.problems, b.text("main"))
	}
}

// load loads an address afresh.
func (b *browser) load(address string) {
	b.t.Helper()
	for _, to := range []string{"about:blank", address} {
		b.send("Page.navigate", object{"url": to})
		b.until(func(m message) bool { return m.Method == "Page.loadEventFired" })
	}
}

func (b *browser) open(address string) {
	b.t.Helper()
	b.load(address)
	b.await("true")
}

// visit goes to a route within the page, and unfolds everything there.
func (b *browser) visit(route string) {
	b.t.Helper()
	eval[any](b, fmt.Sprintf(`location.hash === %[1]q || new Promise((done) => { addEventListener("hashchange", () => done()); location.hash = %[1]q; })`, route))
	b.await("true")
	eval[any](b, `for (let d; (d = document.querySelector("details:not([open])")); d.dispatchEvent(new Event("toggle"))) d.open = true`)
}

// click clicks a link, and waits until some elements have a text.
func (b *browser) click(link, selector, text string) {
	b.t.Helper()
	eval[any](b, fmt.Sprintf(`document.querySelector(%q).click()`, link))
	b.await(fmt.Sprintf(`[...document.querySelectorAll(%q)].some((e) => e.textContent.includes(%q))`, selector, text))
}

// text returns the text of the matching elements, with "|" between them.
func (b *browser) text(selector string) string {
	b.t.Helper()
	return eval[string](b, fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.textContent).join("|")`, selector))
}

// expect checks that the text of the matching elements has some pieces.
func (b *browser) expect(selector string, pieces ...string) {
	b.t.Helper()
	text := b.text(selector)
	for _, piece := range pieces {
		if !strings.Contains(text, piece) {
			b.t.Errorf("%s: %q lacks %q", selector, text, piece)
		}
	}
}

// press presses keys, which are characters or names.
func (b *browser) press(keys ...string) {
	b.t.Helper()
	for _, key := range keys {
		event := object{"type": "keyDown", "key": key, "text": key}
		if code, named := map[string]int{"Tab": 9, "Enter": 13, "ArrowDown": 40}[key]; named {
			event["windowsVirtualKeyCode"], event["text"] = code, map[string]string{"Enter": "\r"}[key]
		}
		b.call("Input.dispatchKeyEvent", event, nil)
		event["type"] = "keyUp"
		b.call("Input.dispatchKeyEvent", event, nil)
	}
}

// calm checks that nothing has gone wrong in the browser since it last did.
func (b *browser) calm() {
	b.t.Helper()
	if eval[any](b, "0"); b.problems != nil {
		b.t.Errorf("the browser reports: %s", b.problems)
	}
	b.problems = nil
}
