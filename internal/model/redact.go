package model

import (
	"encoding/base64"
	"net/url"
	"strings"
	"unicode"
)

const (
	// Any run of this many bytes from a secret is hidden, which also catches a
	// key that a server has shortened, wrapped or partly escaped.
	fragmentLen = 12
	// A secret shorter than a fragment is matched whole. Below this length it
	// is a placeholder such as "x", and hiding it would only garble the text.
	minSecretLen = 4

	redacted       = "[redacted]"
	maxQuotedBytes = 400
)

// A redactor removes secrets from text that a server sent.
type redactor struct {
	fragments map[string]bool
	short     []string
}

func newRedactor(secrets ...string) redactor {
	r := redactor{fragments: map[string]bool{}}
	for _, secret := range secrets {
		if len(secret) < minSecretLen {
			continue
		}
		for _, s := range []string{secret, url.QueryEscape(secret), strings.ReplaceAll(secret, "/", `\/`)} {
			if len(s) < fragmentLen {
				r.short = append(r.short, s)
			}
			for i := 0; i+fragmentLen <= len(s); i++ {
				r.fragments[s[i:i+fragmentLen]] = true
			}
		}
	}
	return r
}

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

// reply cleans a model's text. It leaves short secrets alone: they are words
// such as "EMPTY" and "ollama", which an answer may need.
func (r redactor) reply(text string) string {
	if len(r.fragments) == 0 {
		return text
	}
	var b strings.Builder
	done := 0 // text[:done] is copied or hidden
	for i := 0; i+fragmentLen <= len(text); i++ {
		if !r.fragments[text[i:i+fragmentLen]] {
			continue
		}
		if i >= done {
			b.WriteString(text[done:i])
			b.WriteString(redacted)
		}
		done = i + fragmentLen
	}
	return b.String() + text[done:]
}

// quote makes text fit for an error: one short line, with no secret and nothing
// that a terminal would act on. It cuts last, so that no secret is cut in two.
func (r redactor) quote(text string) string {
	text = r.reply(text)
	for _, s := range r.short {
		text = strings.ReplaceAll(text, s, redacted)
	}
	words := strings.FieldsFunc(text, func(c rune) bool { return c == ' ' || !unicode.IsPrint(c) })
	text = strings.Join(words, " ")
	if len(text) > maxQuotedBytes {
		text = text[:maxQuotedBytes] + "..."
	}
	return strings.ToValidUTF8(text, "?")
}
