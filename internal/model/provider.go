package model

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// A provider holds what differs between kinds of server. The zero value is a
// server about which nothing is known.
type provider struct {
	baseURL    string // the usual address, if there is one
	noURL      string // otherwise, the cure for a missing one
	limitField string // empty: decided by the model's name
	slots      int    // requests served at once, if unusually few
	hosted     bool   // needs a key, and refuses long prompts rather than cut them
}

var providers = map[string]provider{
	"vllm": {baseURL: "http://127.0.0.1:8000/v1", limitField: fieldMaxTokens},
	"llama.cpp": {
		// Its default port depends on the version.
		noURL:      "set base_url to http://127.0.0.1:PORT/v1, with the --port of llama-server",
		limitField: fieldMaxTokens,
	},
	"ollama":  {baseURL: "http://127.0.0.1:11434/v1", limitField: fieldMaxTokens, slots: 1},
	"litellm": {baseURL: "http://127.0.0.1:4000/v1"},
	"openai":  {baseURL: "https://api.openai.com/v1", limitField: fieldMaxCompletionTokens, hosted: true},
	"azure": {
		noURL:      "set base_url to https://RESOURCE.openai.azure.com",
		limitField: fieldMaxCompletionTokens,
		hosted:     true,
	},
	"vertex": {noURL: "set project to your Google Cloud project ID", limitField: fieldMaxTokens, hosted: true},
}

// providerName falls back on the host, so that a name and a base URL given as
// flags are enough for the services that need another output limit field.
func (c Config) providerName() string {
	if c.Provider != "" {
		return strings.ToLower(c.Provider)
	}
	raw := c.BaseURL
	if len(c.BaseURLs) > 0 {
		raw = c.BaseURLs[0]
	}
	u, err := url.Parse(raw)
	if err != nil {
		return ""
	}
	switch host := strings.ToLower(u.Hostname()); {
	case host == "api.openai.com":
		return "openai"
	case strings.HasSuffix(host, ".openai.azure.com"):
		return "azure"
	}
	return ""
}

func (c Config) provider() provider { return providers[c.providerName()] }

// baseURLs returns the configured endpoints, else the provider's, else none.
func (c Config) baseURLs() []string {
	switch {
	case len(c.BaseURLs) > 0:
		return c.BaseURLs
	case c.BaseURL != "":
		return []string{c.BaseURL}
	case c.provider().baseURL != "":
		return []string{c.provider().baseURL}
	case c.providerName() == "vertex" && c.Project != "":
		location, host := cmp.Or(c.Location, "global"), "aiplatform.googleapis.com"
		if location != "global" {
			host = location + "-" + host
		}
		return []string{fmt.Sprintf("https://%s/v1/projects/%s/locations/%s/endpoints/openapi", host, c.Project, location)}
	}
	return nil
}

// apiRoot returns the URL that go-openai appends its routes to. The user and
// the query are left off, since appending to them would break the URL.
func (c Config) apiRoot(base *url.URL) string {
	path := strings.TrimRight(base.EscapedPath(), "/")
	switch {
	case c.APIVersion != "":
		// The library adds /openai/deployments/NAME.
		path = strings.TrimSuffix(strings.TrimSuffix(path, "/openai/v1"), "/openai")
	case c.providerName() == "azure" && (path == "" || path == "/openai"):
		path = "/openai/v1"
	}
	return origin(base) + path
}

// reasoningModel matches OpenAI's models that refuse max_tokens, which may sit
// behind any proxy.
var reasoningModel = regexp.MustCompile(`^(o[134]|gpt-[56])`)

// limitField chooses one field: none works everywhere, and OpenAI refuses both.
func (c Config) limitField() string {
	if f := c.provider().limitField; f != "" {
		return f
	}
	if reasoningModel.MatchString(c.Model[strings.LastIndex(c.Model, "/")+1:]) {
		return fieldMaxCompletionTokens
	}
	return fieldMaxTokens
}
