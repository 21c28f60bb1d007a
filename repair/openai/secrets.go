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
	redacted  = "[redacted]"

	// Shorter strings are placeholders or settings, and turn up in ordinary words.
	minKey    = 4
	minSecret = 8

	// keyEnd is how much of a key's start or end gives away that a provider echoed part of it.
	keyEnd = 12
)

// secrets are the strings that may be credentials, in each form that a provider may echo.
type secrets []string

// findSecrets returns those of the headers and the URL.
func findSecrets(headers map[string]string, base *url.URL) secrets {
	var s secrets
	for _, value := range headers {
		s = s.with(minSecret, strings.Fields(value)...)
	}
	for name, values := range base.Query() {
		if name != "api-version" {
			s = s.with(minSecret, values...)
		}
	}
	if base.User != nil {
		password, _ := base.User.Password()
		basicAuth := base64.StdEncoding.EncodeToString([]byte(base.User.Username() + ":" + password))
		s = s.with(minKey, password, basicAuth)
		s = s.with(minSecret, base.User.Username())
	}
	return s
}

// with returns a copy of s with the values that have at least minLength bytes.
func (s secrets) with(minLength int, values ...string) secrets {
	s = slices.Clone(s)
	for _, v := range values {
		if len(v) >= minLength {
			s = append(s, v, url.QueryEscape(v), strings.ReplaceAll(v, "/", `\/`))
		}
	}
	// Longest first, since one secret may begin with another.
	slices.SortFunc(s, func(a, b string) int { return len(b) - len(a) })
	return s
}

func (s secrets) scrub(text string) string {
	var pairs []string
	for _, secret := range s {
		pairs = append(pairs, secret, redacted)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// detail makes one short line of a provider's text, free of control characters, the secrets and the key.
func (s secrets) detail(text, key string) string {
	// Scrubbing comes first, since a secret cut in two would no longer match.
	text = s.with(minKey, key).scrub(text)
	if len(text) > maxDetail {
		text = text[:maxDetail] + "…"
	}
	isGap := func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }
	words := strings.FieldsFunc(strings.ToValidUTF8(text, ""), isGap)
	for i, word := range words {
		if holdsEndOf(key, word) {
			words[i] = redacted
		}
	}
	return strings.Join(words, " ")
}

func holdsEndOf(key, word string) bool {
	if len(key) < keyEnd {
		return false
	}
	return strings.Contains(word, key[:keyEnd]) || strings.Contains(word, key[len(key)-keyEnd:])
}
