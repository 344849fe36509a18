package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"branchflip/internal/config"
)

// Config says how to reach a model.
type Config config.Model

const (
	defaultKeyEnv = "OPENAI_API_KEY"

	fieldMaxTokens           = "max_tokens"
	fieldMaxCompletionTokens = "max_completion_tokens"
)

// String names the model and its hosts. It leaves out the rest of each URL,
// which may carry a key, so it is the form to log or store.
func (c Config) String() string {
	var hosts []string
	for _, raw := range c.baseURLs() {
		if u, err := parseBaseURL(raw); err == nil {
			hosts = append(hosts, origin(u))
		}
	}
	if len(hosts) == 0 {
		return c.Name
	}
	return c.Name + " at " + strings.Join(hosts, ", ")
}

// Validate reports the first mistake in c, as an error that matches
// [ErrConfig]. It reads no key and contacts nothing.
func (c Config) Validate() error {
	if c.Name == "" {
		return fmt.Errorf("%w: a model has no name: set name, or pass --model", ErrConfig)
	}
	for _, check := range []func() error{c.checkProvider, c.checkURLs, c.checkKey, c.checkNumbers, c.checkBody} {
		if err := check(); err != nil {
			return fmt.Errorf("model %s: %w: %w", c.Name, ErrConfig, err)
		}
	}
	return nil
}

// The project and location become parts of a URL, the location of its host.
var (
	vertexProject  = regexp.MustCompile(`^[a-z0-9][a-z0-9.:-]*$`)
	vertexLocation = regexp.MustCompile(`^[a-z0-9-]*$`)
)

func (c Config) checkProvider() error {
	name := c.providerName()
	if _, ok := providers[name]; !ok && name != "" {
		return fmt.Errorf("unknown provider %q: use one of %s, or leave it out for any other OpenAI-compatible server",
			c.Provider, strings.Join(slices.Sorted(maps.Keys(providers)), ", "))
	}
	switch {
	case c.APIVersion != "" && name != "azure":
		return errors.New("api_version selects Azure's dated API: set provider to azure, or remove it")
	case (c.Project != "" || c.Location != "") && name != "vertex":
		return errors.New("project and location are for Vertex AI: set provider to vertex, or remove them")
	case c.Project != "" && !vertexProject.MatchString(c.Project):
		return fmt.Errorf("project %q is not a Google Cloud project ID: use the ID, not the display name", c.Project)
	case !vertexLocation.MatchString(c.Location):
		return fmt.Errorf("location %q is not a region: use a name such as us-central1, or global", c.Location)
	}
	return nil
}

func (c Config) checkURLs() error {
	if c.BaseURL != "" && len(c.BaseURLs) > 0 {
		return errors.New("both base_url and base_urls are set: list every endpoint in base_urls")
	}
	urls := c.baseURLs()
	if len(urls) == 0 {
		return fmt.Errorf("no server is named: %s", cmp.Or(c.provider().noURL,
			"set base_url (or pass --base-url) to an address such as http://127.0.0.1:8000/v1, or set provider"))
	}
	for i, raw := range urls {
		if _, err := parseBaseURL(raw); err != nil {
			if len(c.BaseURLs) > 0 {
				return fmt.Errorf("entry %d of base_urls %w", i+1, err)
			}
			return fmt.Errorf("base_url %w", err)
		}
	}
	return nil
}

// parseBaseURL never quotes raw in an error, as url.Parse does, since it may
// carry a key.
func parseBaseURL(raw string) (*url.URL, error) {
	u, err := url.Parse(raw)
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, errors.New("is not an HTTP address: write it as http://HOST:PORT/v1 or https://HOST/v1")
	}
	if strings.HasSuffix(strings.TrimRight(u.Path, "/"), "/chat/completions") {
		return nil, errors.New("ends in /chat/completions: remove that part, which the client adds")
	}
	return u, nil
}

func origin(u *url.URL) string { return u.Scheme + "://" + u.Host }

var envName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func (c Config) checkKey() error {
	sources := 0
	for _, set := range []bool{c.APIKeyEnv != "", c.APIKeyFile != "", len(c.APIKeyCommand) > 0} {
		if set {
			sources++
		}
	}
	switch {
	case sources > 1:
		return errors.New("the key has several sources: keep one of api_key_env, api_key_file and api_key_command")
	case c.APIKeyEnv != "" && !envName.MatchString(c.APIKeyEnv):
		// Not quoted: the usual mistake is to put the key itself here.
		return errors.New("api_key_env is not a variable's name: give the name alone, without $, and export the key under it")
	case len(c.APIKeyCommand) > 0 && c.APIKeyCommand[0] == "":
		return errors.New("api_key_command names no program: write it as [PROGRAM, ARGUMENT, ...]")
	case sources == 0 && c.providerName() == "vertex":
		// The default would hand an OpenAI key to Google.
		return errors.New("no access token for Vertex AI: set api_key_command to [gcloud, auth, print-access-token]")
	}
	return nil
}

func (c Config) checkNumbers() error {
	for _, f := range []struct {
		key   string
		value float64
	}{
		{"temperature", valueOr(c.Temperature, 0)},
		{"max_tokens", float64(c.MaxTokens)},
		{"concurrency", float64(c.Concurrency)},
		{"timeout", float64(c.Timeout)},
		{"max_attempts", float64(c.MaxAttempts)},
		{"retry_wait", float64(c.RetryWait)},
		{"api_key_refresh", float64(c.APIKeyRefresh)},
		{"input_price", c.InputPrice},
		{"cached_input_price", valueOr(c.CachedInputPrice, 0)},
		{"output_price", c.OutputPrice},
		{"token_budget", float64(c.TokenBudget)},
		{"cost_budget", c.CostBudget},
	} {
		if f.value < 0 || math.IsNaN(f.value) || math.IsInf(f.value, 0) {
			return fmt.Errorf("%s is negative or not finite: correct it, or leave it out for the default", f.key)
		}
	}
	switch {
	case c.MaxTokens > maxTokenCount:
		return fmt.Errorf("max_tokens is beyond any model: keep it to %d or less", maxTokenCount)
	case c.Timeout > 0 && c.Timeout < time.Millisecond:
		return fmt.Errorf("timeout is only %v: write it with a unit, such as 90s", c.Timeout)
	case c.CostBudget > 0 && c.InputPrice == 0 && c.OutputPrice == 0:
		return errors.New("cost_budget needs prices: set input_price and output_price, per million tokens")
	}
	return nil
}

// reservedFields are the request fields that extra_body may not set, with the
// cure. Most would defeat the budget or change the shape of the response.
var reservedFields = map[string]string{
	"model":                  "use the model key",
	"messages":               "the prompt supplies them",
	"temperature":            "use the temperature key",
	fieldMaxTokens:           "use the max_tokens key",
	fieldMaxCompletionTokens: "use the max_tokens and max_tokens_field keys",
	"n_predict":              "use the max_tokens key",
	"n":                      "each sample is a request of its own",
	"stream":                 "replies are read whole",
}

func (c Config) checkBody() error {
	if f := c.MaxTokensField; f != "" && f != fieldMaxTokens && f != fieldMaxCompletionTokens {
		return fmt.Errorf("unknown max_tokens_field %q: use %s or %s", f, fieldMaxTokens, fieldMaxCompletionTokens)
	}
	if c.MaxTokensField == fieldMaxCompletionTokens && c.providerName() == "ollama" {
		return errors.New("max_completion_tokens is ignored by Ollama, leaving replies unbounded: remove max_tokens_field")
	}
	for _, key := range slices.Sorted(maps.Keys(c.ExtraBody)) {
		if cure, ok := reservedFields[key]; ok {
			return fmt.Errorf("extra_body may not set %s: %s", key, cure)
		}
		if _, err := json.Marshal(c.ExtraBody[key]); err != nil {
			return fmt.Errorf("extra_body.%s is not JSON (%w): use strings, numbers, lists and maps with string keys", key, err)
		}
	}
	return nil
}

// OutputLimit returns MaxTokens, or its default.
func (c Config) OutputLimit() int { return cmp.Or(c.MaxTokens, 2048) }

// withDefaults fills in the zero fields of a valid Config.
func (c Config) withDefaults() Config {
	c.Model = cmp.Or(c.Model, c.Name)
	c.APIKeyRefresh = cmp.Or(c.APIKeyRefresh, 5*time.Minute)
	c.MaxTokens = c.OutputLimit()
	c.MaxTokensField = cmp.Or(c.MaxTokensField, c.limitField())
	c.Concurrency = cmp.Or(c.Concurrency, cmp.Or(c.provider().slots, 4)*len(c.baseURLs()))
	c.Timeout = cmp.Or(c.Timeout, 10*time.Minute)
	c.MaxAttempts = cmp.Or(c.MaxAttempts, 3)
	c.RetryWait = cmp.Or(c.RetryWait, 500*time.Millisecond)
	c.CachedInputPrice = new(valueOr(c.CachedInputPrice, c.InputPrice))
	return c
}

func valueOr(p *float64, fallback float64) float64 {
	if p == nil {
		return fallback
	}
	return *p
}
