package rescue

import (
	"errors"
	"strings"
)

var errUnfinished = errors.New("the reasoning never ends, so there is no final answer")

// thinkMarks open and close reasoning without the shape of an XML tag.
var thinkMarks = [][2]string{
	{"[think]", "[/think]"},
	{"<|begin_of_thought|>", "<|end_of_thought|>"},
	{"<|channel|>analysis", "<|channel|>final<|message|>"},
}

// tagAt returns the name of the short <tag> that text starts with, in lower
// case, and the length of the tag with its attributes; zero if there is none.
func tagAt(text string) (name string, size int) {
	const longest = 64
	if text[0] != '<' {
		return "", 0
	}
	for i := 1; i < min(len(text), longest) && text[i] != '<' && text[i] != '{' && text[i] != '\n'; i++ {
		if text[i] == '>' {
			name, _, _ = strings.Cut(text[1:i], " ")
			return strings.ToLower(name), i + 1
		}
	}
	return "", 0
}

// reasoningAt measures the block of reasoning that text starts with; zero if
// none. A chat template may have supplied the opening tag: then text starts
// with the closing one alone, and all that came before was reasoning.
func reasoningAt(text string) (size int, closesEarlier bool, err error) {
	for _, marks := range thinkMarks {
		if hasPrefixFold(text, marks[0]) {
			size, err = through(text, marks[1])
			return size, false, err
		}
		if hasPrefixFold(text, marks[1]) {
			return len(marks[1]), true, nil
		}
	}
	name, size := tagAt(text)
	switch {
	case size == 0 || !containsAny(name, "think", "thought", "reason", "reflect", "scratch", "analysis", "monologue"):
		return 0, false, nil
	case name[0] == '/':
		return size, true, nil
	}
	size, err = through(text, "</"+name+">")
	return size, false, err
}

// through measures text up to the end of a closing mark.
func through(text, mark string) (int, error) {
	for i := 0; ; i++ {
		ahead := strings.IndexByte(text[i:], mark[0])
		if ahead < 0 {
			return 0, errUnfinished
		}
		if i += ahead; hasPrefixFold(text[i:], mark) {
			return i + len(mark), nil
		}
	}
}

// hasPrefixFold ignores the case of all but the first byte of prefix.
func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && text[0] == prefix[0] && strings.EqualFold(text[:len(prefix)], prefix)
}

// afterReasoning returns what follows the reasoning in a plain-text reply.
func afterReasoning(text string, log *fixes) (string, error) {
	for i := 0; i < len(text); i++ {
		if text[i] != '<' && text[i] != '[' {
			continue
		}
		size, closesEarlier, err := reasoningAt(text[i:])
		switch {
		case err != nil:
			return "", err
		case size == 0:
		case i == 0 || closesEarlier:
			log.add(FixThink)
			text, i = strings.TrimSpace(text[i+size:]), -1
		default:
			i += size - 1
		}
	}
	return text, nil
}

// fenceAt measures the Markdown fence that text starts with, its language included; zero if none.
func fenceAt(text string) int {
	if !strings.HasPrefix(text, "```") && !strings.HasPrefix(text, "~~~") {
		return 0
	}
	rest := strings.TrimLeft(strings.TrimLeft(text, text[:1]), " ")
	end := strings.IndexFunc(rest, func(r rune) bool { return !isLetter(r) && !isDigit(r) })
	if end > 0 && isLanguage(rest[:end]) {
		rest = rest[end:]
	}
	return len(text) - len(rest)
}

func isLanguage(word string) bool {
	switch strings.ToLower(word) {
	case "json", "json5", "jsonc", "js", "javascript", "ts", "typescript", "python", "py", "text", "txt", "plaintext", "markdown", "md":
		return true
	}
	return false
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
