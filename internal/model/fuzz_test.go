package model

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sashabaranov/go-openai"
)

func FuzzRetryAfter(f *testing.F) {
	for _, value := range []string{"", "1.5", "-1", "NaN", "Inf", "1e300", "Fri, 31 Dec 9999 23:59:59 GMT"} {
		f.Add("", value, "Sat, 01 Jan 2000 00:00:00 GMT")
		f.Add(value, "", "")
	}
	f.Fuzz(func(t *testing.T, ms, after, date string) {
		d := retryAfter(header("Retry-After-Ms", ms, "Retry-After", after, "Date", date), time.Unix(1e9, 0))
		if d < 0 || d > maxHold {
			t.Errorf("wait = %v", d)
		}
	})
}

func FuzzResponseFault(f *testing.F) {
	for _, tc := range serverFaults {
		f.Add(tc.status, tc.body, "")
	}
	f.Add(401, `{"error":{"message":"`, `"}}`)
	r := newRedactor(testKey)
	f.Fuzz(func(t *testing.T, status int, before, after string) {
		for _, body := range []string{before + after, before + testKey + after} {
			got := responseFault(&http.Response{StatusCode: status}, []byte(body), r, time.Time{})
			text := got.Error()
			if !slices.Contains(kinds, got.kind) || got.retry != errors.Is(got.kind, ErrUnavailable) {
				t.Errorf("%q has retry %v", text, got.retry)
			}
			if strings.Contains(text, testKey) || len(text) > 2*maxQuotedBytes ||
				!utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
				t.Errorf("%q is not fit to print", text)
			}
		}
	})
}

func FuzzDecodeReply(f *testing.F) {
	f.Add([]byte(`{"choices":[{"message":{"content":null,"reasoning":"r"},"finish_reason":"stop"}]}`))
	f.Add([]byte(`{"choices":[{"message":{"content":[{"text":"a"}]}}],"usage":{"prompt_tokens":1,"completion_tokens":-2,` +
		`"total_tokens":9223372036854775807,"prompt_tokens_details":{"cached_tokens":5}}}`))
	f.Add([]byte(`{"choices":[{"error":{"code":402},"message":{"tool_calls":[{"extra_content":1}]}}]}`))
	cfg := Config{InputPrice: 2, CachedInputPrice: new(1.0), OutputPrice: 3}
	f.Fuzz(func(t *testing.T, raw []byte) {
		var response openai.ChatCompletionResponse
		if json.Unmarshal(raw, &response) != nil || len(response.Choices) == 0 {
			return
		}
		u := cfg.priced(decodeReply(response, decodeChoice(raw), hello).Usage)
		if u.Tokens() <= 0 || u.Cost <= 0 || u.CachedTokens > u.PromptTokens || u.ReasoningTokens > u.CompletionTokens {
			t.Errorf("usage = %+v", u)
		}
		if f := choiceFault(decodeChoice(raw), Action{}, newRedactor()); !slices.Contains(kinds, f.kind) {
			t.Errorf("an empty reply gave %v", f)
		}
	})
}
