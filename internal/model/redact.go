package model

import (
	"encoding/base64"
	"net/url"
	"strings"
	"unicode"

	"branchflip/internal/clip"
	"branchflip/internal/sandbox"
)

const maxQuotedBytes = 400

// A redactor removes secrets from text that a server sent.
type redactor struct{ sandbox.Secrets }

func newRedactor(secrets ...string) redactor { return redactor{sandbox.NewSecrets(secrets...)} }

// urlSecrets returns the parts of a base URL that may be credentials.
func urlSecrets(u *url.URL) []string {
	var secrets []string
	if u.User != nil {
		password, _ := u.User.Password()
		basic := base64.StdEncoding.EncodeToString([]byte(u.User.Username() + ":" + password))
		secrets = append(secrets, u.User.Username(), password, basic)
	}
	for name, values := range u.Query() {
		if name != "api-version" {
			secrets = append(secrets, values...)
		}
	}
	return secrets
}

// quote makes text fit for an error: one short line, with no secret and nothing
// that a terminal would act on. It cuts last, so that no secret is cut in two.
func (r redactor) quote(text string) string {
	words := strings.FieldsFunc(r.HideAll(text), func(c rune) bool { return c == ' ' || !unicode.IsPrint(c) })
	return clip.Short(strings.ToValidUTF8(strings.Join(words, " "), "?"), maxQuotedBytes)
}
