package jobfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// headerRows is how far down a header is looked for.
const headerRows = 20

// A row is the cells of a table that begin on a line. The next row can begin on the line next.
type row struct {
	cells      []string
	line, next int
}

// findTable finds the separator and the header together.
func (o *Options) findTable(head []byte, usual rune) (*table, error) {
	var candidates []*table
	for _, comma := range []rune{usual, ',', ';', '\t', '|'} {
		candidates = append(candidates, candidateHeaders(firstRows(head, comma), comma)...)
	}
	return o.chooseHeader(candidates)
}

func firstRows(head []byte, comma rune) (rows []row) {
	reader := (&table{comma: comma}).reader(bytes.NewReader(head), lazyQuotes)
	for range headerRows {
		cells, err := reader.Read()
		if err != nil {
			break
		}
		line, _ := reader.FieldPos(0)
		rows = append(rows, row{slices.Clone(cells), line, line + 1 + strings.Count(strings.Join(cells, ""), "\n")})
	}
	return rows
}

// candidateHeaders returns a table for each of the rows, with that row as its header.
func candidateHeaders(rows []row, comma rune) []*table {
	var tables []*table
	var above [][]string
	for i, r := range rows {
		t := &table{comma: comma, line: r.line, names: slices.Clone(r.cells), titles: slices.Clip(above)}
		t.continues = continuesTable(rows[:i], r)
		t.unpad()
		tables = append(tables, t)
		above = append(above, t.names)
	}
	return tables
}

// continuesTable says that all lines above a header are full rows, which a title is not.
func continuesTable(above []row, header row) bool {
	if len(above) == 0 || len(header.cells) == 1 {
		return false
	}
	next := 1
	for _, r := range above {
		if r.line != next || len(r.cells) != len(header.cells) || allBlank(r.cells[1:]) {
			return false
		}
		next = r.next
	}
	return next == header.line
}

// chooseHeader returns the first candidate that names the input column, or the first that names the id as well.
func (o *Options) chooseHeader(candidates []*table) (*table, error) {
	var best *table
	var widest []string
	var fault error
	for _, t := range candidates {
		if len(t.names) > len(widest) && (t.line <= 3 || widest == nil) {
			widest = t.names
		}
		var err error
		t.columns, err = o.findColumns(t.names)
		switch {
		case err == nil && t.beats(best):
			best = t
		case err != nil && fault == nil && !lacksInputColumn(err):
			fault = &lineError{t.line, err}
		}
	}
	if best == nil && fault != nil {
		return nil, fault
	}
	if best == nil {
		_, err := o.findColumns(widest)
		return nil, err
	}
	if !best.hasID() && best.continues {
		return nil, &lineError{best.line, fmt.Errorf("this row names %q, but line 1 may be the header: "+
			"name its column with --input-column, or put an empty line below a title", o.inputColumns()[0])}
	}
	return best, nil
}

// beats prefers a header that names the id, and then the one that comes first.
func (t *table) beats(other *table) bool {
	if other == nil {
		return true
	}
	if t.hasID() != other.hasID() {
		return t.hasID()
	}
	return t.line < other.line
}

// unpad takes spaces, and the quotes that they hid, off the names.
func (t *table) unpad() {
	unspaced := func(name string) bool { return !strings.HasPrefix(name, " ") }
	t.padded = t.comma != '\t' && len(t.names) > 1 && !slices.ContainsFunc(t.names[1:], unspaced)
	for i, name := range t.names {
		name = strings.TrimSpace(name)
		if t.padded {
			name = strings.Trim(name, `"`)
		}
		t.names[i] = name
	}
}

// distinctNames tells apart the columns that share a name.
func (t *table) distinctNames() []string {
	names := make([]string, len(t.names))
	taken := map[string]bool{}
	for i, name := range t.names {
		for name != "" && taken[name] {
			name += "_" + strconv.Itoa(i+1)
		}
		names[i] = name
		taken[name] = true
	}
	return names
}

// repeatsHeading says that a row is the header or a title once more, as where files were joined.
func (t *table) repeatsHeading(cells []string) bool {
	repeats := func(heading []string) bool { return slices.EqualFunc(cells, heading, holdsName) }
	return repeats(t.names) || slices.ContainsFunc(t.titles, repeats)
}

var (
	errOtherHeader = errors.New("this row is another header, with other columns or in another order: " +
		"give the tables as separate files")
	errHeaderOrInput = errors.New("the row is the same as the header: " +
		"delete it, or rename the column if it is an input")
)

// isOtherHeader says that a row names the input column and one more, which no row of data does.
func (t *table) isOtherHeader(cells []string) bool {
	named := func(name string) bool {
		return name != "" && slices.ContainsFunc(cells, func(cell string) bool { return holdsName(cell, name) })
	}
	input := t.names[t.inputs[0]]
	otherNamed := func(name string) bool { return !sameName(name, input) && named(name) }
	return named(input) && slices.ContainsFunc(t.names, otherNamed)
}

// holdsName allows for the byte order mark of a file that was joined on, and for the quotes that it hides.
func holdsName(cell, name string) bool {
	if rest, marked := strings.CutPrefix(cell, byteOrderMark); marked {
		cell = strings.Trim(rest, `"`)
	}
	return sameName(cell, name)
}
