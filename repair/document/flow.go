package document

import (
	"bytes"
	"slices"
	"strings"
)

// A flow is the text of a format that has paragraphs and tables, but no pages.
type flow struct {
	text     []byte
	hasTable bool
}

func (f *flow) write(text string) { f.text = append(f.text, text...) }

// space writes one space, unless the line is empty or ends in white space.
func (f *flow) space() {
	if n := len(f.text); n > 0 && !strings.ContainsRune(" \t\n", rune(f.text[n-1])) {
		f.write(" ")
	}
}

// endLines makes the text end in n line breaks, unless it is empty or has more.
func (f *flow) endLines(n int) {
	f.text = bytes.TrimRight(f.text, " \t")
	for len(f.text) > 0 && !bytes.HasSuffix(f.text, []byte("\n\n"[:n])) {
		f.write("\n")
	}
}

// writeApart keeps a digit from joining the number before it.
func (f *flow) writeApart(text string) {
	if digitsMeet(string(f.text[max(0, len(f.text)-4):]), text) {
		f.write(" ")
	}
	f.write(text)
}

// writeRow writes a table's row on one line, with a tab after each cell but the last. A row that is only
// there to place other tables or one block of text is written cell below cell.
func (f *flow) writeRow(cells []flow) {
	f.hasTable = true
	f.endLines(1)
	isLayout := len(cells) == 1 || slices.ContainsFunc(cells, func(c flow) bool { return c.hasTable })
	for i, c := range cells {
		if isLayout {
			f.write(c.String())
			f.endLines(1)
			continue
		}
		if i > 0 {
			f.write("\t")
		}
		f.write(cellText(c.String()))
	}
	f.endLines(1)
}

// cellText puts a cell on one line. A slash parts lines that would otherwise read as one number.
func cellText(text string) string {
	var line strings.Builder
	for part := range strings.FieldsFuncSeq(tidy(text), func(r rune) bool { return r == '\n' || r == '\t' }) {
		part = strings.TrimSpace(part)
		switch {
		case part == "" || line.Len() == 0:
		case digitsMeet(line.String(), part):
			line.WriteString(" / ")
		default:
			line.WriteString(" ")
		}
		line.WriteString(part)
	}
	return line.String()
}

func (f *flow) String() string { return strings.Trim(string(f.text), " \n") }

// maxSpan bounds the columns or rows that one cell may claim.
const maxSpan = 64

const maxTableColumns = 1000
