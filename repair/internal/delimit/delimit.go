// Package delimit marks a document in a prompt as data.
package delimit

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

// Wrap puts a document between tags that it cannot close.
func Wrap(text string) string {
	if !closesInput(text) {
		return "<input>\n" + text + "\n</input>"
	}
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("<input-%x>\n%s\n</input-%[1]x>", sum[:6], text)
}

func closesInput(text string) bool {
	const tag = "input"
	for {
		_, rest, ok := strings.Cut(text, "</")
		if !ok {
			return false
		}
		text = strings.TrimLeft(rest, " \t")
		if len(text) >= len(tag) && strings.EqualFold(text[:len(tag)], tag) {
			return true
		}
	}
}

var opening = regexp.MustCompile(`<(input(?:-[0-9a-f]{12})?)>\n`)

// Unwrap returns the first document that [Wrap] has marked in a message.
func Unwrap(message string) (document string, found bool) {
	at := opening.FindStringSubmatchIndex(message)
	if at == nil {
		return "", false
	}
	document, _, found = strings.Cut(message[at[1]:], "\n</"+message[at[2]:at[3]]+">")
	return document, found
}
