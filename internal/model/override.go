package model

import (
	"cmp"

	"branchflip/internal/sandbox"
)

// Override returns c with the settings that a command line can give taken from given, where they
// are set. It must be called before anything is built, since it keeps the key from builds.
func (c Config) Override(given Config) Config {
	c.Name, c.Provider = given.Name, cmp.Or(given.Provider, c.Provider)
	if len(given.BaseURLs) == 1 {
		c.BaseURL, c.BaseURLs = given.BaseURLs[0], nil
	} else if len(given.BaseURLs) > 1 {
		c.BaseURL, c.BaseURLs = "", given.BaseURLs
	}
	if given.APIKeyEnv != "" || given.APIKeyFile != "" {
		c.APIKeyEnv, c.APIKeyFile, c.APIKeyCommand = given.APIKeyEnv, given.APIKeyFile, nil
	}
	c.APIKeyEnv = sandbox.GuardKey(c.APIKeyEnv)
	sandbox.GuardKeyFile(c.APIKeyFile)
	c.Temperature = cmp.Or(given.Temperature, c.Temperature)
	c.MaxTokens, c.Concurrency = cmp.Or(given.MaxTokens, c.MaxTokens), cmp.Or(given.Concurrency, c.Concurrency)
	c.TokenBudget, c.CostBudget = cmp.Or(given.TokenBudget, c.TokenBudget), cmp.Or(given.CostBudget, c.CostBudget)
	c.InputPrice, c.OutputPrice = cmp.Or(given.InputPrice, c.InputPrice), cmp.Or(given.OutputPrice, c.OutputPrice)
	return c
}
