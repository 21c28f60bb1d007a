package rescue

import (
	"errors"
	"strings"
)

var errUnfinished = errors.New("the reasoning never ends, so there is no final answer")

// thinkMarks maps what opens a model's reasoning to what closes it.
var thinkMarks = func() map[string]string {
	marks := map[string]string{
		"[think]":              "[/think]",
		"<|begin_of_thought|>": "<|end_of_thought|>",
		"<|start_thinking|>":   "<|end_thinking|>",
	}
	for _, name := range strings.Fields("think thinking thought thoughts reasoning reflection scratchpad analysis seed:think") {
		marks["<"+name+">"] = "</" + name + ">"
	}
	return marks
}()

var thinkEnds = func() map[string]bool {
	ends := map[string]bool{}
	for _, end := range thinkMarks {
		ends[end] = true
	}
	return ends
}()

// tagAt returns the short <tag> or [tag] that text starts with, in lower case
// and without attributes, and its length in text.
func tagAt(text string) (tag string, size int) {
	const longest = 64
	if len(text) < len("<think>") || text[0] != '<' && text[0] != '[' || isDigit(rune(text[1])) {
		return "", 0
	}
	for i := 1; i < min(len(text), longest); i++ {
		switch text[i] {
		case '<', '[', '{', '\n':
			return "", 0
		case '>', ']':
			if name, _, spaced := strings.Cut(text[:i], " "); spaced && text[0] == '<' {
				return strings.ToLower(name) + ">", i + 1
			}
			return strings.ToLower(text[:i+1]), i + 1
		}
	}
	return "", 0
}

// reasoningAt measures the block of reasoning that text starts with; zero if
// none. A chat template may have supplied the opening tag: then text starts
// with the closing one alone, and all that came before was reasoning.
func reasoningAt(text string) (size int, closesEarlier bool, err error) {
	const finalChannel = "<|channel|>final<|message|>"
	if strings.HasPrefix(text, finalChannel) {
		return len(finalChannel), true, nil
	}
	tag, size := tagAt(text)
	if thinkEnds[tag] {
		return size, true, nil
	}
	end, opens := thinkMarks[tag]
	if !opens {
		return 0, false, nil
	}
	for {
		ahead := strings.IndexByte(text[size:], end[0])
		if ahead < 0 {
			return 0, false, errUnfinished
		}
		size += ahead
		if len(text)-size >= len(end) && strings.EqualFold(text[size:size+len(end)], end) {
			return size + len(end), false, nil
		}
		size++
	}
}

// afterReasoning returns what follows the reasoning in a plain-text reply.
func afterReasoning(text string, log *fixes) (string, error) {
	for i := 0; i < len(text); i++ {
		if text[i] != '<' && text[i] != '[' || i > 0 && !strings.HasPrefix(text[i+1:], "/") && !strings.HasPrefix(text[i+1:], "|") {
			continue
		}
		size, closesEarlier, err := reasoningAt(text[i:])
		if err != nil {
			return "", err
		}
		if size > 0 && (i == 0 || closesEarlier) {
			log.add(FixThink)
			text, i = strings.TrimSpace(text[i+size:]), -1
		} else {
			i += max(0, size-1)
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
