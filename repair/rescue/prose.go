package rescue

import "strings"

// place is a stretch of a reply with the text on either side of it.
type place struct{ before, text, after string }

// role is the part that a value plays in a reply.
type role uint8

const (
	roleProse   role = iota // a citation, or JSON about something else
	roleEcho                // the schema
	roleMention             // not an answer, but casts doubt on a different one
	roleAnswer
)

func (g *Guide) roleOf(value *node, at place) role {
	alone := startsLine(at.before) && endsLine(at.after)
	switch {
	case at.before == "" && at.after == "":
		return roleAnswer
	case g.isEcho(value):
		return roleEcho
	case !g.root.resembles(value) && !at.isAllButFence():
		return roleProse
	case alone:
		return roleAnswer
	case value.first == nil:
		if at.isIntroduced() {
			return roleAnswer
		}
		return roleProse
	case value.kind == kindObject || value.first.kind&kindNumber == 0:
		return roleAnswer
	case value.only() != nil: // [3] in a sentence is a citation
		if at.isIntroduced() {
			return roleMention
		}
		return roleProse
	case at.isIntroduced():
		return roleAnswer
	}
	return roleMention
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
	case value.first == nil:
		return value.kind == kindObject && quoteAt(inner) != nil && !strings.HasPrefix(at.after, "}") && !strings.HasPrefix(at.after, ",")
	case value.first.kind == 0:
		return quoteAt(inner) != nil && !isPlaceholder(at.after)
	}
	return value.kind == kindObject || g.root.resembles(value)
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
	p := parser{text: after[:min(len(after), 128)]}
	if comma && (isEllipsis(after) || isDigit(rune(after[0])) || after[0] == '"' || after[0] == '\'') {
		return true
	}
	if !comma && after[0] != '"' {
		return isEllipsis(after) && endsLine(strings.TrimLeft(after, ".…"))
	}
	_, err := p.key()
	return err == nil && p.value(new(node)) == nil
}

// isIntroduced says whether a sentence leads up to the value and ends with it.
func (at place) isIntroduced() bool {
	before := strings.TrimRight(at.before, " *`")
	leads := startsLine(before) || strings.HasSuffix(before, ":") || strings.HasSuffix(before, " is") || strings.HasSuffix(before, " are")
	return leads && (endsLine(strings.TrimLeft(at.after, ".*`")) || strings.HasPrefix(at.after, ". "))
}

func (at place) isAllButFence() bool {
	return len(at.before) < 32 && len(at.after) < 32 &&
		strings.TrimSpace(at.before[fenceAt(at.before):]) == "" && strings.Trim(at.after, blank+"`~") == ""
}

// startsLine says whether nothing but markup precedes on the line.
func startsLine(before string) bool {
	before = strings.TrimRight(before, " \t")
	if len(before) >= len("json") && strings.EqualFold(before[len(before)-len("json"):], "json") {
		before = strings.TrimRight(before[:len(before)-len("json")], " ")
	}
	return before == "" || strings.HasSuffix(before, "\n") || strings.HasSuffix(before, ">") ||
		strings.HasSuffix(before, "```") || strings.HasSuffix(before, "~~~")
}

// endsLine says whether nothing but markup follows on the line.
func endsLine(after string) bool {
	after = strings.TrimLeft(after, " \t\r;")
	return after == "" || after[0] == '\n' || after[0] == '<' || strings.HasPrefix(after, "//") || fenceAt(after) > 0
}

// disowns says whether the words round a value take it back: a refusal that
// shows what an answer would be like, or second thoughts after it.
func disowns(before, after string) bool {
	before, after = strings.ToLower(before), strings.ToLower(after)
	if containsAny(after, "wait,", "wait.", "actually,", "correction:", "scratch that", "on second thought",
		"that is wrong", "that's wrong", "is incorrect", "correct answer is", "made a mistake") {
		return true
	}
	prose := strings.ReplaceAll(before+" "+after, "’", "'")
	return containsAny(prose, "i can't", "i cannot", "unable to", "not able to", "i'm sorry", "i don't have", "i don't see", "i won't") &&
		(!endsLine(strings.TrimLeft(after, ".`")) ||
			containsAny(prose, "example", "would look", "would be", "would return", "template", "placeholder", "sample", "e.g.", "such as", "format"))
}
