package rescue

import (
	"strings"

	"github.com/emend/emend/repair/internal/lazy"
)

var (
	fence = lazy.Regexp("^(?:`{3,}|~{3,}) *(?:(?i:json[5c]?|js|javascript|ts|typescript|python|py|" +
		`text|txt|plaintext|markdown|md)\b)?`)
	tag = lazy.Regexp(`^</?(\w{2,})>`)
)

// head is enough of a text to hold any fence, tag, token or caption that it starts with.
func head(text string) string { return text[:min(len(text), longestToken)] }

// fenceAt measures the Markdown fence that text starts with, its language included; zero if none.
func fenceAt(text string) int { return len(fence().FindString(head(text))) }

// tagAt returns the name and the length of the tag that text starts with; zero if there is none.
func tagAt(text string) (name string, size int) {
	match := tag().FindStringSubmatch(head(text))
	if match == nil {
		return "", 0
	}
	return match[1], len(match[0])
}

// cutFence splits text round its only fenced block.
func cutFence(text string) (before, inside, after string, found bool) {
	for _, mark := range []string{"```", "~~~"} {
		start := strings.Index(text, mark)
		if start < 0 {
			continue
		}
		inside, after, found = strings.Cut(text[start+fenceAt(text[start:]):], mark)
		after = strings.TrimLeft(after, mark)
		return text[:start], strings.TrimSpace(inside), after, found && !strings.Contains(after, mark)
	}
	return "", "", "", false
}

// skipMarkup returns what follows the white space, fences, emphasis and tags such as <answer> that text starts with.
func skipMarkup(text string, log *fixes) string {
	for {
		text = strings.TrimSpace(text)
		if size := fenceAt(text); size > 0 {
			log.add(FixFence)
			text = text[size:]
			continue
		}
		name, size := tagAt(text)
		switch {
		case startsWithAny(text, "`*"):
			text = text[1:]
		case isAnswerName(name):
			text = text[size:]
		default:
			return text
		}
		log.add(FixProse)
	}
}
