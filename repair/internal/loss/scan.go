package loss

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/internal/jsonvalue"
)

// A scanner reads whatever looks like JSON, and never fails. It reads valid JSON exactly. Of anything else it
// makes a guess, which serves only for comparing and is never published.
type scanner struct {
	rest  string
	depth int

	// closed says that the last token ended with its closing quote.
	closed bool
}

// parse reads valid JSON.
func parse(value string) *node {
	s := scanner{rest: strings.TrimSpace(value)}
	return s.value(null)
}

// scan returns the lists and objects in a reply. Objects that follow one another make a list.
func scan(reply string) []*node {
	s := scanner{rest: strings.TrimSpace(reply)}
	if strings.HasPrefix(s.rest, `"{`) || strings.HasPrefix(s.rest, `"[`) {
		s.rest = unescape(s.rest[1:])
	}
	var values []*node
	for {
		start := strings.IndexAny(s.rest, "{[")
		if start < 0 {
			return values
		}
		s.rest = s.rest[start:]
		value := s.series()
		isFootnote := len(value.children) == 1 && value.kind == list && value.children[0].kind == number
		if !isFootnote {
			values = append(values, value)
		}
	}
}

// series reads one value, or several objects with only commas and space between them.
func (s *scanner) series() *node {
	first := s.value(null)
	s.skip(",")
	if first.kind != object || s.peek() != '{' {
		return first
	}
	series := &node{kind: list}
	series.add("", first)
	for s.peek() == '{' {
		series.add("", s.value(null))
		s.skip(",")
	}
	return series
}

// peek returns the next byte, and zero at the end.
func (s *scanner) peek() byte {
	if s.rest == "" {
		return 0
	}
	return s.rest[0]
}

// skip passes over space, comments and the given marks.
func (s *scanner) skip(marks string) {
	for {
		s.rest = strings.TrimLeftFunc(s.rest, func(r rune) bool {
			return unicode.IsSpace(r) || strings.ContainsRune(marks, r)
		})
		switch {
		case strings.HasPrefix(s.rest, "//"):
			_, s.rest, _ = strings.Cut(s.rest, "\n")
		case strings.HasPrefix(s.rest, "/*"):
			_, s.rest, _ = strings.Cut(s.rest, "*/")
		default:
			return
		}
	}
}

// value reads the next value, which is inside a node of the given kind.
func (s *scanner) value(inside kind) *node {
	opener := s.peek()
	if opener != '{' && opener != '[' {
		return s.scalar()
	}
	s.rest = s.rest[1:]
	if s.depth == jsonvalue.MaxDepth {
		return &node{}
	}
	s.depth++
	defer func() { s.depth-- }()
	if opener == '{' {
		return s.object(inside)
	}
	return s.list(inside)
}

func (s *scanner) object(inside kind) *node {
	n := &node{kind: object}
	for {
		s.skip(",:")
		next := s.peek()
		switch {
		case s.rest == "":
			n.cut = true
			return n
		case next == '}':
			s.rest = s.rest[1:]
			return n
		case inside == list && (next == ']' || next == '{'): // the closing brace is missing
			return n
		case next == ']':
			s.rest = s.rest[1:]
		case next == '{' || next == '[':
			n.add("", s.value(object))
		default:
			key, _ := s.token(",\n:")
			s.skip("")
			if s.peek() == ':' {
				s.skip(":")
				n.add(key, s.value(object))
			}
		}
	}
}

func (s *scanner) list(inside kind) *node {
	n := &node{kind: list}
	for {
		s.skip(",:}")
		if s.rest == "" {
			n.cut = true
			return n
		}
		if s.peek() == ']' {
			s.rest = s.rest[1:]
			return n
		}
		start := s.rest
		item := s.value(list)
		s.skip("")
		isKey := item.isScalar() && s.peek() == ':'
		if isKey && inside == object { // the closing bracket is missing
			s.rest = start
			return n
		}
		n.add("", item)
	}
}

var closingQuotes = map[rune]rune{'"': '"', '\'': '\'', '`': '`', '“': '”', '‘': '’'}

// scalar keeps only the whole words of a scalar that the reply ends in.
func (s *scanner) scalar() *node {
	spelt, isQuoted := s.token(",\n")
	isCut := s.rest == "" && s.depth > 0 && !s.closed
	switch {
	case isCut:
		n := newScalar(text, spelt[:strings.LastIndexByte(spelt, ' ')+1])
		n.cut = true
		return n
	case isQuoted:
		return newScalar(text, spelt)
	}
	return bare(spelt)
}

// token reads a string, or else bare text up to a bracket, a quote or one of the stops.
func (s *scanner) token(stops string) (spelt string, isQuoted bool) {
	s.closed = false
	opener, size := utf8.DecodeRuneInString(s.rest)
	if closer, isQuote := closingQuotes[opener]; isQuote {
		s.rest = s.rest[size:]
		return unescape(s.quoted(closer)), true
	}
	end := strings.IndexFunc(s.rest, func(r rune) bool {
		return strings.ContainsRune(`{}[]"`, r) || strings.ContainsRune(stops, r)
	})
	if end < 0 {
		end = len(s.rest)
	}
	spelt, _, _ = strings.Cut(s.rest[:end], " //")
	s.rest = s.rest[end:]
	return strings.TrimSpace(spelt), false
}

func bare(spelt string) *node {
	switch lower := strings.ToLower(spelt); lower {
	case "null", "none", "undefined", "nan":
		return &node{}
	case "true", "false":
		return newScalar(boolean, lower)
	}
	if value := jsontext.Value(spelt); value.Kind() == jsontext.KindNumber && value.IsValid() {
		return newScalar(number, spelt)
	}
	return newScalar(text, spelt)
}

// quoted reads up to the first closing quote that is followed by what may follow a string.
func (s *scanner) quoted(closer rune) string {
	content := s.rest
	escaped := false
	for i, r := range content {
		if r == closer && !escaped {
			s.rest = content[i+utf8.RuneLen(r):]
			s.closed = endsString(s.rest)
		}
		if s.closed {
			return content[:i]
		}
		escaped = r == '\\' && !escaped
	}
	s.rest = ""
	return content
}

func endsString(after string) bool {
	next := strings.TrimLeft(after, " \t")
	if next == "" || strings.HasPrefix(next, "//") {
		return true
	}
	commaIsMissing := next[0] == '"' && len(next) < len(after)
	return commaIsMissing || strings.ContainsRune(",:]}\r\n", rune(next[0]))
}

var commonEscapes = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\'`, `'`, `\n`, "\n", `\t`, "\t")

func unescape(content string) string {
	if !strings.Contains(content, `\`) {
		return content
	}
	if unquoted, err := jsontext.AppendUnquote(nil, `"`+content+`"`); err == nil {
		return string(unquoted)
	}
	return commonEscapes.Replace(content)
}
