package model

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"branchflip/internal/cctest"
	"branchflip/internal/model/modeltest"
)

const testKey = "test-0123456789/abcdefghij+KLMNOP"

func wantNoKey(t *testing.T, values ...any) {
	t.Helper()
	text := fmt.Sprintf("%+v", values)
	if strings.Contains(text, "0123456789") || strings.Contains(text, "abcdefghij") {
		t.Errorf("the key shows in %s", text)
	}
}

func TestKeySources(t *testing.T) {
	file := cctest.WriteFile(t, t.TempDir(), "key", "from-file\n")
	t.Setenv("OTHER_KEY", "from-other")
	for _, tc := range []struct {
		cfg       Config
		env, want string
	}{
		{Config{}, "", ""},
		{Config{}, "from-default", "Bearer from-default"},
		{Config{APIKeyEnv: "OTHER_KEY"}, "from-default", "Bearer from-other"},
		{Config{APIKeyFile: file}, "from-default", "Bearer from-file"},
		{Config{APIKeyCommand: []string{"echo", "$HOME"}}, "from-default", "Bearer $HOME"},
	} {
		t.Setenv(defaultKeyEnv, tc.env)
		srv := modeltest.NewServer(t, modeltest.Text("hi"))
		newRig(t, tc.cfg, srv).mustReply()
		if got := srv.Requests()[0].Header.Get("Authorization"); got != tc.want {
			t.Errorf("Authorization = %q, want %q", got, tc.want)
		}
	}
}

func TestBadKeySources(t *testing.T) {
	srv := modeltest.NewServer(t, modeltest.Text("hi"))
	twoLines := cctest.WriteFile(t, t.TempDir(), "key", testKey+"\n"+testKey)
	for words, cfg := range map[string]Config{
		"OPENAI_API_KEY is not set": {Provider: "openai"},
		"UNSET_KEY is not set":      {APIKeyEnv: "UNSET_KEY"},
		"api_key_env is not set":    {APIKeyEnv: "hf_abcdefghij"},
		"not a variable's name":     {APIKeyEnv: testKey},
		"no such file":              {APIKeyFile: testKey},
		"on one line":               {APIKeyFile: twoLines},
		"did not start":             {APIKeyCommand: []string{"echo " + testKey}},
		"exit status 3":             {APIKeyCommand: []string{"sh", "-c", "echo $0; echo $0 >&2; exit 3", testKey}},
		"is not a key":              {APIKeyCommand: []string{"true"}},
	} {
		cfg.Name, cfg.BaseURL = "m", srv.URL
		client, err := New(cfg, Options{})
		if err == nil {
			_, err = client.Complete(t.Context(), hello)
		}
		checkError(t, err, ErrConfig, words)
		wantNoKey(t, err)
	}
	wantRequests(t, srv, 0)
}

func TestExpiredTokenIsRenewedOnce(t *testing.T) {
	runs := filepath.Join(t.TempDir(), "runs")
	srv := modeltest.NewServerFunc(t, func(r modeltest.Request) modeltest.Response {
		if r.Header.Get("Authorization") != "Bearer token-xx" {
			return modeltest.Error(401, "expired")
		}
		return modeltest.Text("hi")
	})
	command := []string{"sh", "-c", `printf x >>"$0"; echo token-$(cat "$0")`, runs}
	r := newRig(t, Config{Provider: "vertex", APIKeyCommand: command, MaxAttempts: 1}, srv)
	var wg sync.WaitGroup
	for range 12 {
		wg.Go(func() {
			if _, err := r.Complete(t.Context(), hello); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
}

func TestKeyFileIsReadAgain(t *testing.T) {
	dir := t.TempDir()
	file := cctest.WriteFile(t, dir, "key", "first")
	hi := modeltest.Text("hi")
	srv := modeltest.NewServer(t, hi, hi, modeltest.Error(401, "expired"))
	r := newRig(t, Config{APIKeyFile: file, APIKeyRefresh: time.Nanosecond}, srv)
	cctest.WriteFile(t, dir, "key", "second")
	r.mustReply()
	cctest.WriteFile(t, dir, "key", "") // as when caught in the middle of a rewrite
	r.mustReply()
	_ = r.mustFail(ErrUnavailable, "renewing the key")
	for _, req := range srv.Requests() {
		if got := req.Header.Get("Authorization"); got != "Bearer second" {
			t.Errorf("Authorization = %q", got)
		}
	}
}

func TestAzure(t *testing.T) {
	const jwt = "eyJhbGciOiJub25lIn0.e30.c2ln"
	const dated = "/openai/deployments/gpt-3.5:x/chat/completions?api-version=2024-10-21"
	for _, tc := range []struct{ path, version, key, wantURL, wantHeader, wantValue string }{
		{"", "", "key", "/openai/v1/chat/completions", "Authorization", "Bearer key"},
		{"/openai/v1/", "", "key", "/openai/v1/chat/completions", "Authorization", "Bearer key"},
		{"", "2024-10-21", "key", dated, "api-key", "key"},
		{"/openai/v1", "2024-10-21", jwt, dated, "Authorization", "Bearer " + jwt},
	} {
		t.Setenv(defaultKeyEnv, tc.key)
		srv := modeltest.NewServer(t, modeltest.Text("hi"))
		base := strings.TrimSuffix(srv.URL, "/v1") + tc.path
		newRig(t, Config{Name: "gpt-3.5:x", Provider: "azure", BaseURL: base, APIVersion: tc.version}).mustReply()
		if got := srv.Requests()[0]; got.URL.String() != tc.wantURL || got.Header.Get(tc.wantHeader) != tc.wantValue {
			t.Errorf("%+v: got %s with %v", tc, got.URL, got.Header)
		}
	}
}

func TestEchoedKeyIsRedacted(t *testing.T) {
	t.Setenv(defaultKeyEnv, testKey)
	for name, response := range map[string]modeltest.Response{
		"message":        modeltest.Error(401, "Incorrect key: "+testKey),
		"shortened":      modeltest.Error(401, "Incorrect key: "+testKey[:16]+"..."),
		"escaped":        {Status: 500, Body: `{"auth":"` + strings.ReplaceAll(testKey, "/", `\/`) + `"}`},
		"across the cut": {Status: 500, Body: strings.Repeat("x", maxQuotedBytes-16) + testKey},
		"redirect":       {Status: 302, Header: header("Location", "/login/"+testKey)},
		"reply":          {Text: "a " + testKey + " b", Reasoning: testKey, FinishReason: testKey},
	} {
		t.Run(name, func(t *testing.T) {
			reply, err := newRig(t, Config{}, modeltest.NewServer(t, response)).Complete(t.Context(), hello)
			wantNoKey(t, reply, err)
			if got := fmt.Sprint(reply, err); !strings.Contains(got, "[redacted]") {
				t.Errorf("nothing was redacted in %s", got)
			}
		})
	}
}

func TestShortKeyIsHiddenOnlyInErrors(t *testing.T) {
	t.Setenv(defaultKeyEnv, "EMPTY")
	r := newRig(t, Config{}, modeltest.NewServer(t, modeltest.Text("EMPTY"), modeltest.Error(401, "got EMPTY")))
	if got := r.mustReply().Text; got != "EMPTY" {
		t.Errorf("text = %q", got)
	}
	_ = r.mustFail(ErrConfig, "got [redacted]")
}

func TestKeyInURL(t *testing.T) {
	for name, respond := range map[string]func(modeltest.Request) modeltest.Response{
		"dropped": func(modeltest.Request) modeltest.Response { return modeltest.Response{Drop: true} },
		"echoed": func(r modeltest.Request) modeltest.Response {
			return modeltest.Error(500, r.URL.String()+" "+r.Header.Get("Authorization"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			srv := modeltest.NewServerFunc(t, respond)
			cfg := Config{BaseURL: strings.Replace(srv.URL, "//", "//me:abcdefghij@", 1) + "?key=0123456789"}
			err := newRig(t, cfg).mustFail(ErrUnavailable)
			wantNoKey(t, err, cfg)
			got := srv.Requests()[0]
			_, password, _ := (&http.Request{Header: got.Header}).BasicAuth()
			if got.URL.String() != "/v1/chat/completions?key=0123456789" || password != "abcdefghij" {
				t.Errorf("the server got %s with password %q", got.URL, password)
			}
			if strings.Contains(err.Error(), got.Header.Get("Authorization")) {
				t.Errorf("the encoded password shows in %v", err)
			}
		})
	}
}

func TestRedirects(t *testing.T) {
	t.Setenv(defaultKeyEnv, testKey)
	redirect := func(to string) modeltest.Response {
		return modeltest.Response{Status: 307, Header: header("Location", to+"/chat/completions")}
	}
	other := modeltest.NewServer(t, modeltest.Text("hi"))
	for _, cfg := range []Config{{}, {Provider: "azure", APIVersion: "2024-10-21"}} {
		_ = newRig(t, cfg, modeltest.NewServer(t, redirect(other.URL))).mustFail(ErrConfig, "redirect to "+other.URL)
	}
	wantRequests(t, other, 0)

	newRig(t, Config{}, modeltest.NewServer(t, redirect("/v2"), modeltest.Text("hi"))).mustReply()
	_ = newRig(t, Config{}, modeltest.NewServer(t, redirect("/loop"))).mustFail(ErrConfig, "redirect")
}
