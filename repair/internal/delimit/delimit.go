// Package delimit marks a document in a prompt as data.
//
// The marks are lines of three quotes. They cost few tokens, and a small model does not answer them in kind, as it
// does tags and code fences.
package delimit

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

const quotes = `"""`

// Wrap puts a document between marks that it cannot close. If it has the quotes itself, the marks carry its hash.
func Wrap(document string) string {
	mark := quotes
	if strings.Contains(document, quotes) {
		sum := sha256.Sum256([]byte(document))
		mark = fmt.Sprintf("%sinput-%x", quotes, sum[:8])
	}
	return mark + "\n" + document + "\n" + mark
}

var opening = regexp.MustCompile(`("""(?:input-[0-9a-f]{16})?)\n`)

// Unwrap returns the first document that [Wrap] has marked in a message.
func Unwrap(message string) (document string, found bool) {
	at := opening.FindStringSubmatchIndex(message)
	if at == nil {
		return "", false
	}
	mark := message[at[2]:at[3]]
	document, _, found = strings.Cut(message[at[1]:], "\n"+mark)
	return document, found
}
