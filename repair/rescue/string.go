package rescue

import "strings"

// quote is one way of delimiting a string.
type quote struct{ open, close, fix string }

var quotes = []*quote{
	{`"`, `"`, ""}, {"'", "'", FixSingleQuotes}, {"`", "`", FixBackticks},
	{"“", "”", FixSmartQuotes}, {"”", "”", FixSmartQuotes}, {"„", "“", FixSmartQuotes}, {"‘", "’", FixSmartQuotes},
}

// quoteAt returns the quote that text starts with, or nil.
func quoteAt(text string) *quote {
	for _, q := range quotes {
		if strings.HasPrefix(text, q.open) && !strings.HasPrefix(text, "```") {
			return q
		}
	}
	return nil
}

func (p *parser) string(q *quote) (string, error) {
	body := p.rest()[len(q.open):]
	end, closer := q.end(body)
	if end < 0 {
		p.pos = len(p.text)
		return "", errCutOff
	}
	body = body[:end]
	p.pos += len(q.open) + end + len(closer)
	if q.fix != "" {
		p.log.add(q.fix)
	}
	if q.fix == FixBackticks && strings.Contains(body, "${") {
		return "", errValue
	}
	if strings.ContainsFunc(body, func(r rune) bool { return r < ' ' }) {
		p.log.add(FixRawNewline)
	}
	if !strings.Contains(body, `\`) {
		return body, nil
	}
	return unescape(body, &p.log)
}

// end finds where a string's body ends, and at which mark; -1 if nowhere.
func (q *quote) end(body string) (int, string) {
	if q.fix == FixSmartQuotes {
		return q.curlyEnd(body)
	}
	for i := 0; i < len(body); i++ {
		switch body[i] {
		case '\\':
			i++
		case q.close[0]:
			return i, q.close
		}
	}
	return -1, ""
}

// curlyEnd allows for quotations and apostrophes inside the string, which use
// the same marks, and for a string that opens curly and closes straight.
func (q *quote) curlyEnd(body string) (int, string) {
	nested := 0
	inStraight := false
	for i := 0; i < len(body); i++ {
		switch rest := body[i:]; {
		case rest[0] == '\\':
			i++
		case rest[0] == '"':
			if !inStraight && endsValue(rest[1:]) {
				return i, `"`
			}
			inStraight = !inStraight
		case rest[0] != q.close[0]:
		case strings.HasPrefix(rest, q.close):
			if nested == 0 && (q.close != "’" || endsValue(rest[len(q.close):])) {
				return i, q.close
			}
			nested = max(0, nested-1)
		case strings.HasPrefix(rest, q.open):
			nested++
		}
	}
	return -1, ""
}

func endsValue(rest string) bool {
	rest = strings.TrimLeft(rest, " \t")
	return rest == "" || startsWithAny(rest, ",:}]\r\n")
}
