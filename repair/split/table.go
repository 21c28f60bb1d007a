package split

import (
	"iter"
	"strings"
	"unicode"
)

// maxRow is the length in bytes of the longest line that counts as a table's row.
const maxRow = 2000

// shape is what the rows of one table have in common. The zero value is no row's.
type shape struct {
	separator string

	// cells is zero where empty cells leave no trace.
	cells int
}

// byFigures is the shape of a row that nothing marks as one but the number at its end.
var byFigures = shape{separator: " "}

func shapeOf(line string) shape {
	line = strings.Trim(line, " \f\r\n")
	if len(line) > maxRow {
		return shape{}
	}
	for _, separator := range []string{"|", "\t", `\t`} {
		if n := strings.Count(line, separator); n > 0 {
			return shape{separator, n + 1}
		}
	}
	for _, separator := range []string{";", ","} {
		if n := countBare(line, separator[0]); n > 0 && !strings.Contains(line, "  ") {
			return shape{separator, n + 1}
		}
	}
	if strings.Contains(line, "  ") {
		return shape{separator: "  "}
	}
	return shape{}
}

// countBare counts a separator outside quotes, unless a space follows it, as in prose.
func countBare(line string, separator byte) (n int) {
	quoted := false
	for i := range len(line) {
		quoted = quoted != (line[i] == '"')
		if !quoted && line[i] == separator && !strings.HasPrefix(line[i+1:], " ") {
			n++
		}
	}
	return n
}

// headerShape is the shape of the rows that a line would be the header of.
func headerShape(line string) shape {
	if s := shapeOf(line); s != (shape{}) {
		return s
	}
	isShort := len(line) <= 120 && strings.Contains(strings.TrimSpace(line), " ")
	if isShort && !hasDigit(line) {
		return byFigures
	}
	return shape{}
}

func (s shape) fits(line string) bool {
	if s == byFigures {
		words := strings.Fields(line)
		return len(line) <= maxRow && len(words) > 1 && hasDigit(words[len(words)-1])
	}
	return s != shape{} && shapeOf(line) == s
}

func hasDigit(text string) bool { return strings.ContainsFunc(text, unicode.IsDigit) }

// lines yields the lines of a range that have a letter or a digit, each with its line break.
func (c Cutter) lines(text string, r Range) iter.Seq2[Range, string] {
	return func(yield func(Range, string) bool) {
		start := r.Start
		for line := range strings.SplitAfterSeq(r.in(text), c.newline()) {
			at := Range{start, start + len(line)}
			start = at.End
			line = strings.TrimSuffix(line, c.newline())
			if strings.ContainsFunc(line, isWordRune) && !yield(at, line) {
				return
			}
		}
	}
}

// headers yields the lines of a range that begin a table: the next line has their shape, and the one before has not.
func (c Cutter) headers(text string, r Range) iter.Seq[Range] {
	return func(yield func(Range) bool) {
		var before, candidate string
		var at Range
		for next, line := range c.lines(text, r) {
			s := headerShape(candidate)
			if s.fits(line) && (s == byFigures || !s.fits(before)) && !yield(at) {
				return
			}
			before = candidate
			candidate = line
			at = next
		}
	}
}

// lastHeader returns the header of the last table to begin before the end of a stretch. Rows
// that go on after a page's footer begin no new table: unlike a header, the first has figures.
func (c Cutter) lastHeader(text string, s Stretch) Range {
	last := s.Header
	for header := range c.headers(text, Range{s.Start, min(s.End+maxRow, c.Body.End)}) {
		line := c.line(text, header)
		isRow := hasDigit(line) || header.Start == s.Start
		goesOn := isRow && headerShape(c.line(text, last)).fits(line)
		if header.End <= s.End && !goesOn {
			last = header
		}
	}
	return last
}

// hasRowsOf reports whether a range has a line that may be a row under a header.
func (c Cutter) hasRowsOf(text string, header, r Range) bool {
	s := headerShape(c.line(text, header))
	for _, line := range c.lines(text, r) {
		if s.fits(line) {
			return true
		}
	}
	return false
}

func (c Cutter) line(text string, r Range) string { return strings.TrimSuffix(r.in(text), c.newline()) }
