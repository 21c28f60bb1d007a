package document

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A piece is a word, or the value of a form's field, where it is on the upright page.
type piece struct {
	rect
	text    string
	heading heading
	placed  bool // it was moved away from the number before it, with no space written
	field   bool
}

func (p piece) levelled() rect { return p.heading.level(p.rect) }

// A cell is pieces that stand close together on one line. Its rectangle is levelled.
type cell struct {
	rect
	pieces []piece

	first, last int // the places of its first and last line in the order of drawing
}

// A row is the cells of one line across the page, from the left.
type row struct {
	line  rect // of the cell with the least height
	cells []cell

	bottom float32 // of its last line
}

// layOut writes pieces, given in the order of drawing, in the order of reading: a line for each row,
// with tabs between its cells. Text that runs another way than most of the page follows it.
func layOut(pieces []piece, width, height float32) (string, []word) {
	var byHeading [slanted + 1][]piece
	for _, p := range pieces {
		byHeading[p.heading] = append(byHeading[p.heading], p)
	}
	slices.SortStableFunc(byHeading[:slanted], func(a, b []piece) int { return len(b) - len(a) })
	w := &pageWriter{width: width, height: height, words: make([]word, 0, len(pieces))}
	for _, level := range byHeading[:slanted] {
		for _, block := range splitColumns(rowsOf(cellsOf(level)), maxColumns) {
			w.writeBlock(joinWrapped(block))
		}
	}
	w.writeBlock([]row{{cells: []cell{{pieces: byHeading[slanted]}}}})
	return string(bytes.TrimRight(w.text, "\n")), w.words
}

// cellsOf joins pieces that were drawn one after the other, which keeps the order of right-to-left scripts.
func cellsOf(pieces []piece) []cell {
	var cells []cell
	start := 0
	for i, p := range pieces {
		box := p.levelled()
		if p.field && box.height() > 30 { // a box for several lines is filled from the top
			box.bottom = box.top + 14
		}
		if i > 0 && continues(pieces[i-1], p) {
			last := &cells[len(cells)-1]
			last.left, last.right = min(last.left, box.left), max(last.right, box.right)
			last.pieces = pieces[start : i+1]
			continue
		}
		start = i
		cells = append(cells, cell{rect: box, pieces: pieces[i : i+1], first: len(cells), last: len(cells)})
	}
	return cells
}

// continues reports whether only a space stands between two pieces. Two numbers must be closer than
// two words, since a space between digits also groups thousands.
func continues(before, after piece) bool {
	a, b := before.levelled(), after.levelled()
	if before.field || after.field || !a.isBeside(b) {
		return false
	}
	if b.left < a.left && !isRightToLeft(before.text) && !isRightToLeft(after.text) {
		return false
	}
	charWidth := (a.width() + b.width()) / float32(utf8.RuneCountInString(before.text+after.text))
	switch {
	case after.placed:
		return a.gap(b) < 0.7*charWidth
	case digitsMeet(before.text, after.text):
		return a.gap(b) < 1.25*charWidth
	}
	return a.gap(b) < 0.85*max(a.height(), b.height())
}

func isRightToLeft(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return unicode.In(r, unicode.Arabic, unicode.Hebrew) })
}

func digitsMeet(before, after string) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	first, _ := utf8.DecodeRuneInString(after)
	return unicode.IsDigit(last) && unicode.IsDigit(first)
}

func rowsOf(cells []cell) []row {
	slices.SortStableFunc(cells, func(a, b cell) int { return cmp.Compare(a.middle(), b.middle()) })
	var rows []row
	var end int
	for start := 0; start < len(cells); start = end {
		line := cells[start].rect
		for end = start + 1; end < len(cells) && line.isBeside(cells[end].rect); end++ {
			if cells[end].height() < line.height() { // or a large heading would gather several lines
				line = cells[end].rect
			}
		}
		found := cells[start:end:end]
		slices.SortStableFunc(found, func(a, b cell) int { return cmp.Compare(a.left, b.left) })
		rows = append(rows, row{line: line, cells: found, bottom: line.bottom})
	}
	return rows
}

// joinWrapped puts the further lines of a table's cell back into it, so that no other cell comes between them.
func joinWrapped(rows []row) []row {
	const minCells, maxCells = 3, 64
	var joined []row
	for _, r := range rows {
		n := len(joined)
		if n == 0 || len(joined[n-1].cells) < minCells || len(joined[n-1].cells) > maxCells || !joined[n-1].take(r) {
			joined = append(joined, r)
		}
	}
	return joined
}

// take adds the cells of the row below to its own, if each goes on with one: it was drawn next, right under it.
func (r *row) take(below row) bool {
	isClose := below.line.top-r.bottom < below.line.height()/2
	if !isClose || len(below.cells)*2 > len(r.cells) {
		return false
	}
	hosts := make([]int, len(below.cells))
	for i, c := range below.cells {
		hosts[i] = slices.IndexFunc(r.cells, func(host cell) bool {
			end := host.pieces[len(host.pieces)-1].text
			return host.last+1 == c.first && near(host.left, c.left, c.height()/4) && !digitsMeet(end, c.pieces[0].text)
		})
		if hosts[i] < 0 || hosts[0] == len(r.cells)-1 { // what follows the last cell needs no moving
			return false
		}
	}
	for i, c := range below.cells {
		host := &r.cells[hosts[i]]
		host.pieces = host.pieces[:len(host.pieces)+len(c.pieces)] // they follow each other in one slice
		host.last = c.last
	}
	r.bottom = below.bottom
	return true
}

// A pageWriter makes a page's text, and notes where each piece is in it.
type pageWriter struct {
	width, height float32
	text          []byte
	words         []word
}

// writeBlock puts an empty line wherever there is room for one.
func (w *pageWriter) writeBlock(rows []row) {
	var header []cell // the fullest row since the last wide gap
	for i, r := range rows {
		if i > 0 && r.line.top-rows[i-1].bottom > 0.75*r.line.height() {
			w.text = append(w.text, '\n')
		}
		if len(r.cells) >= len(header) || isFarBelow(r, rows[i-1]) {
			header = r.cells
		}
		columns, fits := columnsUnder(header, r.cells)
		column := 0
		for j, c := range r.cells {
			tabs := min(j, 1)
			if fits {
				tabs, column = columns[j]-column, columns[j]
			}
			w.text = append(w.text, strings.Repeat("\t", tabs)...)
			w.writeCell(c)
		}
		w.text = append(w.text, '\n')
	}
	w.text = append(w.text, '\n')
}

// columnsUnder finds the columns of a table's row that has empty cells, so that a credit does not
// slide into the column of debits. It gives up unless each cell is under a heading of its own.
func columnsUnder(header, cells []cell) ([]int, bool) {
	const maxHeadings = 64
	if len(cells) < 2 || len(cells) >= len(header) || len(header) > maxHeadings {
		return nil, false
	}
	columns := make([]int, len(cells))
	for i, c := range cells {
		columns[i] = slices.IndexFunc(header, func(h cell) bool { return h.gap(c.rect) < 0 })
		if columns[i] < 0 || (i > 0 && columns[i] <= columns[i-1]) {
			return nil, false
		}
	}
	return columns, true
}

func (w *pageWriter) writeCell(c cell) {
	for i, p := range c.pieces {
		if i > 0 {
			w.text = append(w.text, separator(c.pieces[i-1], p))
		}
		start := len(w.text)
		w.text = append(w.text, p.text...)
		box := rect{p.left / w.width, p.top / w.height, p.right / w.width, p.bottom / w.height}
		w.words = append(w.words, word{start: int32(start), end: int32(len(w.text)), rect: box})
	}
}

// separator keeps the line break after a hyphen, which shows that the hyphen may be no part of the word.
func separator(before, after piece) byte {
	if strings.HasSuffix(before.text, "-") && !before.levelled().isBeside(after.levelled()) {
		return '\n'
	}
	return ' '
}
