package config

import "time"

// Model is one entry of the configuration file's models list. A zero field
// takes the default given beside it.
type Model struct {
	Name     string `yaml:"name"`
	Model    string `yaml:"model"`    // the server's name for it; default Name
	Provider string `yaml:"provider"` // default: any OpenAI-compatible server

	BaseURL    string   `yaml:"base_url"`
	BaseURLs   []string `yaml:"base_urls"`   // replicas, in place of BaseURL
	APIVersion string   `yaml:"api_version"` // Azure: selects the dated API
	Project    string   `yaml:"project"`     // Vertex AI
	Location   string   `yaml:"location"`    // Vertex AI; default global

	APIKeyEnv     string        `yaml:"api_key_env"` // default OPENAI_API_KEY
	APIKeyFile    string        `yaml:"api_key_file"`
	APIKeyCommand []string      `yaml:"api_key_command"` // program and arguments; no shell
	APIKeyRefresh time.Duration `yaml:"api_key_refresh"` // for a file or command; default 5m

	Temperature    *float64       `yaml:"temperature"`      // nil is not sent; 0 is
	MaxTokens      int            `yaml:"max_tokens"`       // default by the kind of request
	MaxTokensField string         `yaml:"max_tokens_field"` // default by provider and model
	ExtraBody      map[string]any `yaml:"extra_body"`

	Concurrency int           `yaml:"concurrency"`  // in all; default 4 per endpoint, 1 for Ollama
	Timeout     time.Duration `yaml:"timeout"`      // of one whole attempt; default 10m
	MaxAttempts int           `yaml:"max_attempts"` // per endpoint; default 3, and 1 never retries
	RetryWait   time.Duration `yaml:"retry_wait"`   // the first back-off; default 500ms

	InputPrice       float64  `yaml:"input_price"`        // per million tokens
	CachedInputPrice *float64 `yaml:"cached_input_price"` // default InputPrice
	OutputPrice      float64  `yaml:"output_price"`
	TokenBudget      int      `yaml:"token_budget"` // default unlimited
	CostBudget       float64  `yaml:"cost_budget"`  // default unlimited
}
