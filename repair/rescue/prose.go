package rescue

import (
	"slices"
	"strings"
)

// place is a stretch of a reply with the text on either side of it.
type place struct{ before, text, after string }

// role is the part that a value plays in a reply.
type role uint8

const (
	roleProse   role = iota // a citation, or JSON about something else
	roleEcho                // the schema, or a template
	roleMention             // not an answer, but casts doubt on a different one
	roleAnswer
)

func (g *Guide) roleOf(value *node, at place) role {
	switch {
	case at.before == "" && at.after == "":
		return roleAnswer
	case g.isEcho(value), isTemplate(value):
		return roleEcho
	case !g.root.resembles(value) && !at.isAllButFence():
		return roleProse
	case at.isAlone():
		return roleAnswer
	case value.kind == kindString, value.first != nil && (value.kind == kindObject || value.first.kind&kindNumber == 0):
		return roleAnswer
	}
	return at.roleInSentence(value.len())
}

// roleInSentence judges {}, [] or a list of numbers, which prose has its own
// uses for: "see [3]". The fewer the items, the clearer the lead-in must be.
func (at place) roleInSentence(items int) role {
	lead := strings.TrimRight(at.before, " *`")
	caption, colon := strings.CutSuffix(lead, ":")
	caption = strings.TrimRight(caption, "*")
	announced := slices.ContainsFunc([]string{" is", " are", "answer", "result", "output", "json"}, func(word string) bool {
		return hasSuffixFold(caption, word)
	})
	marked := strings.HasSuffix(at.before, "`") || strings.HasSuffix(at.before, "**")
	last := endsLine(strings.TrimLeft(at.after, ".*`"))
	switch {
	case items > 1 && (announced || colon || marked || at.before == ""), last && (announced || colon && items == 0):
		return roleAnswer
	case items > 1, last && colon:
		return roleMention
	}
	return roleProse
}

// isAttempt tells broken JSON, of which value is the part that parsed, from
// brackets in prose such as {name}, [see above] or {"total": ...}.
func (g *Guide) isAttempt(value *node, at place) bool {
	inner := strings.TrimLeft(at.text, "[{ \t\r\n")
	if strings.ContainsAny(inner, "{[") {
		return true
	}
	for value.kind == kindArray && value.first != nil && value.first.kind&kindContainer != 0 {
		value = value.first
	}
	switch {
	case value.kind == kindObject && !at.isWhereJSONStarts() && !g.root.resembles(value):
		return false
	case value.first == nil:
		return value.kind == kindObject && quoteAt(inner) != nil && !at.isFollowedBy(",}")
	case value.first.kind == 0:
		return quoteAt(inner) != nil && !isPlaceholder(at.after)
	}
	return value.kind == kindObject || g.root.resembles(value)
}

// isTemplate spots an object such as {"name": "string", "age": "<age>"}.
func isTemplate(value *node) bool {
	for member := range value.children() {
		marked := isEllipsis(member.text) && strings.Trim(member.text, ".…") == "" ||
			strings.HasPrefix(member.text, "<") && strings.IndexByte(member.text, '>') == len(member.text)-1
		if !marked && (member.kind != kindString || kindsByName[member.text] == 0 || value.only() != nil) {
			return false
		}
	}
	return value.kind == kindObject && value.first != nil
}

func isPlaceholder(text string) bool {
	for _, mark := range []string{"<", "...", "…", "str", "number", "int", "bool", "value"} {
		if strings.HasPrefix(text, mark) {
			return true
		}
	}
	return false
}

// isQuotedBracket spots a bracket that prose talks about, as in: a stray "[".
func isQuotedBracket(text string, i int) bool {
	return i > 0 && i+1 < len(text) && text[i-1] == text[i+1] && strings.IndexByte("\"'`", text[i-1]) >= 0 &&
		(i+2 == len(text) || strings.IndexByte(" .,;:)\n", text[i+2]) >= 0)
}

// opensEncodedJSON spots the bracket that starts JSON inside a JSON string.
func opensEncodedJSON(text string, i int) bool {
	return i > 0 && text[i-1] == '"' && strings.HasPrefix(strings.TrimLeft(text[i:min(len(text), i+4)], "{["), `\`)
}

const blank = " \t\r\n"

// isFragment says whether the value goes on outside its brackets, as it does
// when an opening one is missing or a closing one comes early.
func (at place) isFragment() bool {
	before := strings.TrimRight(at.before, blank)
	if key, ok := strings.CutSuffix(before, `":`); ok {
		opening := strings.TrimRight(key[:max(0, strings.LastIndexByte(key, '"'))], " \t")
		if startsLine(opening) || strings.HasSuffix(opening, ",") {
			return true
		}
	}
	after, comma := strings.CutPrefix(strings.TrimLeft(at.after, blank+"}]"), ",")
	after = strings.TrimLeft(after, blank)
	if after == "" {
		return comma
	}
	if comma && (isEllipsis(after) || isDigit(rune(after[0])) || after[0] == '"' || after[0] == '\'') {
		return true
	}
	if !comma && after[0] != '"' {
		return isEllipsis(after) && endsLine(strings.TrimLeft(after, ".…"))
	}
	p := parser{text: after[:min(len(after), 128)]}
	_, err := p.key()
	return err == nil && p.value(new(node)) == nil
}

func (at place) isWhereJSONStarts() bool {
	return startsLine(at.before) || strings.HasSuffix(strings.TrimRight(at.before, " "), ":")
}

func (at place) isAlone() bool { return startsLine(at.before) && endsLine(at.after) }

// isFollowedBy says whether one of the marks comes next, white space aside.
func (at place) isFollowedBy(marks string) bool {
	after := strings.TrimLeft(at.after, blank)
	return after != "" && strings.IndexByte(marks, after[0]) >= 0
}

func (at place) isAllButFence() bool {
	return len(at.before) < 32 && len(at.after) < 32 &&
		strings.TrimSpace(at.before[fenceAt(at.before):]) == "" && strings.Trim(at.after, blank+"`~") == ""
}

// startsLine says whether nothing but markup precedes on the line.
func startsLine(before string) bool {
	before = strings.TrimRight(before, " \t")
	if hasSuffixFold(before, "json") {
		before = strings.TrimRight(before[:len(before)-len("json")], " ")
	}
	return before == "" || strings.HasSuffix(before, "\n") || strings.HasSuffix(before, ">") ||
		strings.HasSuffix(before, "```") || strings.HasSuffix(before, "~~~")
}

func hasSuffixFold(text, suffix string) bool {
	return len(text) >= len(suffix) && strings.EqualFold(text[len(text)-len(suffix):], suffix)
}

// endsLine says whether nothing but markup follows on the line.
func endsLine(after string) bool {
	after = strings.TrimLeft(after, " \t\r;")
	return after == "" || after[0] == '\n' || after[0] == '<' || strings.HasPrefix(after, "//") || fenceAt(after) > 0
}

// disowns says whether the words round a value take it back: a refusal that
// shows what an answer would be like, or second thoughts after it.
func disowns(at place) bool {
	after := strings.ToLower(at.after)
	if strings.Contains(at.after, "Actually,") || containsAny(after, "wait,", "wait.", "correction:", "scratch that", "on second thought",
		"that is wrong", "that's wrong", "is incorrect", "correct answer is", "made a mistake") {
		return true
	}
	prose := strings.ToLower(at.before) + " " + after
	inSentence := !endsLine(strings.TrimLeft(after, ".`")) || strings.HasPrefix(at.text, "[") && !at.isAlone()
	return refuses(prose) &&
		(inSentence || containsAny(prose, "example", "would look", "would be", "would return", "template", "placeholder", "sample", "e.g.", "such as"))
}

func refuses(text string) bool {
	return containsAny(strings.ReplaceAll(strings.ToLower(text), "’", "'"),
		"i can't", "i cannot", "unable to", "not able to", "i don't have", "i don't see", "i won't")
}
