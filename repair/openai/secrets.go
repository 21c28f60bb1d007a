package openai

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

const (
	maxDetail = 500

	// Shorter strings are placeholders or settings, and turn up in ordinary words.
	minKey    = 4
	minSecret = 8
)

// secrets takes out of a text whatever in the config may be a credential.
type secrets struct{ replacer *strings.Replacer }

func findSecrets(cfg Config, base *url.URL) secrets {
	var found []string
	add := func(least int, values ...string) {
		for _, v := range values {
			if len(v) >= least {
				found = append(found, v, url.QueryEscape(v), strings.ReplaceAll(v, "/", `\/`))
			}
		}
	}
	add(minKey, cfg.APIKey)
	for _, value := range cfg.Headers {
		add(minSecret, strings.Fields(value)...)
	}
	for name, values := range base.Query() {
		if name != "api-version" {
			add(minSecret, values...)
		}
	}
	if base.User != nil {
		password, _ := base.User.Password()
		add(minKey, password, base64.StdEncoding.EncodeToString([]byte(base.User.Username()+":"+password)))
		add(minSecret, base.User.Username())
	}

	// Longest first, since one secret may begin with another.
	slices.SortFunc(found, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, secret := range found {
		pairs = append(pairs, secret, "[redacted]")
	}
	return secrets{strings.NewReplacer(pairs...)}
}

func (s secrets) scrub(text string) string { return s.replacer.Replace(text) }

// detail makes one short line, free of secrets and control characters, of a provider's text.
func (s secrets) detail(text string) string {
	// Scrubbing comes first, since a secret cut in two would no longer match.
	text = s.scrub(text)
	if len(text) > maxDetail {
		text = text[:maxDetail] + "…"
	}
	words := strings.FieldsFunc(strings.ToValidUTF8(text, ""), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	return strings.Join(words, " ")
}
