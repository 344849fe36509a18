package model

import (
	"branchflip/internal/config"
	"branchflip/internal/sandbox"
)

// Override returns c with the settings that a command line has given in place of its own.
// It must be called before anything is built, since it keeps the key from builds.
func (c Config) Override(given Config) Config {
	if len(given.BaseURLs) > 0 {
		c.BaseURL, c.BaseURLs = "", nil
	}
	if len(given.BaseURLs) == 1 {
		given.BaseURL, given.BaseURLs = given.BaseURLs[0], nil
	}
	if given.APIKeyEnv != "" || given.APIKeyFile != "" {
		c.APIKeyEnv, c.APIKeyFile, c.APIKeyCommand = "", "", nil
	}
	c = config.Or(given, c)
	c.APIKeyEnv = sandbox.GuardKey(c.APIKeyEnv)
	sandbox.GuardKeyFile(c.APIKeyFile)
	return c
}
