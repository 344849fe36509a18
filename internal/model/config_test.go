package model

import (
	"math"
	"slices"
	"testing"
)

func TestValidate(t *testing.T) {
	checkError(t, Config{}.Validate(), ErrConfig, "--model")
	const base = "http://server.invalid/v1"
	for words, cfg := range map[string]Config{
		"--base-url":                     {},
		"--port":                         {Provider: "llama.cpp"},
		"RESOURCE":                       {Provider: "azure"},
		"set project":                    {Provider: "vertex"},
		"print-access-token":             {Provider: "vertex", Project: "p"},
		"not a region":                   {Provider: "vertex", Project: "p", Location: "server.invalid/"},
		"not the display name":           {Provider: "vertex", Project: "My Project"},
		"litellm, llama.cpp":             {Provider: "vlm"},
		"set provider to azure":          {Provider: "vllm", APIVersion: "2024-10-21"},
		"set provider to vertex":         {Provider: "vllm", Project: "p"},
		"list every endpoint":            {BaseURL: base, BaseURLs: []string{base}},
		"base_url is not an HTTP":        {BaseURL: "server.invalid:8000/v1?key=" + testKey},
		"entry 2 of base_urls":           {BaseURLs: []string{base, "http://me:" + testKey + "@server.invalid"}},
		"remove that part":               {BaseURL: base + "/chat/completions"},
		"keep one of":                    {BaseURL: base, APIKeyEnv: "K", APIKeyFile: "k"},
		"names no program":               {BaseURL: base, APIKeyCommand: []string{""}},
		"temperature is negative or not": {BaseURL: base, Temperature: new(math.NaN())},
		"concurrency is negative":        {BaseURL: base, Concurrency: -1},
		"beyond any model":               {BaseURL: base, MaxTokens: math.MaxInt},
		"with a unit":                    {BaseURL: base, Timeout: 60},
		"set input_price":                {BaseURL: base, CostBudget: 5},
		"unknown max_tokens_field":       {BaseURL: base, MaxTokensField: "limit"},
		"ignored by Ollama":              {Provider: "ollama", MaxTokensField: "max_completion_tokens"},
		"may not set n":                  {BaseURL: base, ExtraBody: map[string]any{"n": 8}},
		"extra_body.top_p is not JSON":   {BaseURL: base, ExtraBody: map[string]any{"top_p": math.Inf(1)}},
	} {
		cfg.Name = "m"
		_, err := New(cfg, Options{})
		checkError(t, err, ErrConfig, words)
		wantNoKey(t, err)
	}
}

// No client is made here, so none of these addresses is contacted.
func TestPresets(t *testing.T) {
	for _, tc := range []struct {
		cfg         Config
		url, field  string
		concurrency int
	}{
		{Config{Provider: "vllm"}, "http://127.0.0.1:8000/v1", fieldMaxTokens, 4},
		{Config{Provider: "ollama"}, "http://127.0.0.1:11434/v1", fieldMaxTokens, 1},
		{Config{Provider: "litellm"}, "http://127.0.0.1:4000/v1", fieldMaxTokens, 4},
		{Config{Provider: "openai"}, "https://api.openai.com/v1", fieldMaxCompletionTokens, 4},
		{Config{BaseURL: "https://api.openai.com/v1"}, "https://api.openai.com/v1", fieldMaxCompletionTokens, 4},
		{Config{BaseURL: "https://r.openai.azure.com"}, "https://r.openai.azure.com", fieldMaxCompletionTokens, 4},
		{
			Config{Provider: "vertex", Project: "p"},
			"https://aiplatform.googleapis.com/v1/projects/p/locations/global/endpoints/openapi", fieldMaxTokens, 4,
		},
		{
			Config{Provider: "vertex", Project: "p", Location: "us-central1"},
			"https://us-central1-aiplatform.googleapis.com/v1/projects/p/locations/us-central1/endpoints/openapi", fieldMaxTokens, 4,
		},
	} {
		got := tc.cfg.withDefaults()
		if !slices.Equal(got.baseURLs(), []string{tc.url}) || got.MaxTokensField != tc.field || got.Concurrency != tc.concurrency {
			t.Errorf("got %v, %s, %d; want %s, %s, %d", got.baseURLs(), got.MaxTokensField, got.Concurrency, tc.url, tc.field, tc.concurrency)
		}
	}
}
