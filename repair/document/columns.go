package document

import (
	"slices"
	"unicode"
	"unicode/utf8"
)

const (
	maxColumns     = 5
	minColumnLines = 4
)

// splitColumns cuts rows into blocks to be read one after the other. Prose in columns gives a block for
// each column. Everything else, above all a table, keeps its rows.
func splitColumns(rows []row, columns int) [][]row {
	if len(rows) == 0 {
		return nil
	}
	gutter, ok := findGutter(rows)
	if !ok || columns < 2 {
		return [][]row{rows}
	}
	crosses := func(r row) bool {
		return slices.ContainsFunc(r.cells, func(c cell) bool { return c.left < gutter && c.right > gutter })
	}
	var blocks [][]row
	done := 0
	var end int
	for start := 0; start < len(rows); start = end {
		end = start + 1
		if crosses(rows[start]) {
			continue
		}
		for end < len(rows) && !crosses(rows[end]) && !isFarBelow(rows[end], rows[end-1]) {
			end++
		}
		left, right := divide(rows[start:end], gutter)
		if !isProse(left) || !isProse(right) {
			continue
		}
		if done < start {
			blocks = append(blocks, rows[done:start])
		}
		blocks = append(append(blocks, left), splitColumns(right, columns-1)...)
		done = end
	}
	if done < len(rows) {
		blocks = append(blocks, rows[done:])
	}
	return blocks
}

// isFarBelow is true after a gap across all columns, such as the one above a page's foot.
func isFarBelow(r, above row) bool { return r.line.top-above.bottom > 2*r.line.height() }

// findGutter returns the first place at which several lines of prose start, to the right of where others end.
func findGutter(rows []row) (float32, bool) {
	const tolerance = 2 // points
	var starts, ends []float32
	for _, r := range rows {
		for _, c := range r.cells {
			if c.isLong() {
				starts = append(starts, c.left)
				ends = append(ends, c.right)
			}
		}
	}
	slices.Sort(starts)
	slices.Sort(ends)
	const few = minColumnLines - 2 // a column's first and last lines are often indented or short
	for i := 0; i+few < len(starts); i++ {
		if starts[i] > ends[few] && starts[i+few]-starts[i] < tolerance {
			return starts[i] - tolerance, true
		}
	}
	return 0, false
}

func (c cell) chars() int {
	n := 0
	for _, p := range c.pieces {
		n += utf8.RuneCountInString(p.text)
	}
	return n
}

func (c cell) isLong() bool { return c.chars() >= 18 }

// divide makes the rows of each side anew, since the lines of two columns need not be level.
func divide(rows []row, gutter float32) (left, right []row) {
	var before, after []cell
	for _, r := range rows {
		for _, c := range r.cells {
			if c.left < gutter {
				before = append(before, c)
			} else {
				after = append(after, c)
			}
		}
	}
	return rowsOf(before), rowsOf(after)
}

// isProse reports whether most rows hold only long cells, and many go on with a sentence from the row above.
func isProse(rows []row) bool {
	long, goingOn := 0, 0
	for _, r := range rows {
		if slices.ContainsFunc(r.cells, func(c cell) bool { return !c.isLong() }) {
			continue
		}
		long++
		first, _ := utf8.DecodeRuneInString(r.cells[0].pieces[0].text)
		if unicode.IsLetter(first) && !unicode.IsUpper(first) {
			goingOn++
		}
	}
	return len(rows) >= minColumnLines && long*2 > len(rows) && goingOn*3 >= long
}
