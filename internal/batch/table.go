package batch

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/transform"

	"github.com/emend/emend/consumer/wire"
)

// headerRows is how far down a header is looked for.
const headerRows = 20

// table is the shape of a CSV or TSV file.
type table struct {
	comma rune

	// padded says that a space follows each separator.
	padded bool

	// line is the header's. What stands above it is a title.
	line      int
	names     []string
	id, input int

	// unquoted says that a quote is a character like any other, as in most TSV that programs write.
	unquoted bool

	quoting
}

func (t *table) reader(text io.Reader, lazyQuotes bool) *csv.Reader {
	if t.unquoted {
		text = transform.NewReader(text, replacing('"', hiddenQuote))
	}
	r := csv.NewReader(text)
	r.Comma, r.TrimLeadingSpace, r.LazyQuotes, r.FieldsPerRecord, r.ReuseRecord = t.comma, t.padded, lazyQuotes, -1, true
	return r
}

// findTable finds the separator and the header together: the header is the first
// row that names the input column under some separator, or the first that names
// the id as well.
func (o *Options) findTable(head []byte, usual rune) (*table, error) {
	var best *table
	var widest []string
	var fault error
	for _, comma := range []rune{usual, ',', ';', '\t', '|'} {
		rows := (&table{comma: comma}).reader(bytes.NewReader(head), true)
		for range headerRows {
			names, err := rows.Read()
			if err != nil {
				break
			}
			t := &table{comma: comma, names: slices.Clone(names)}
			t.line, _ = rows.FieldPos(0)
			t.unpad()
			if len(t.names) > len(widest) && t.line <= 3 {
				widest = t.names
			}
			t.id, t.input, err = o.columns(t.names)
			if e, missing := errors.AsType[*columnError](err); err != nil && fault == nil && (!missing || e.flag == "--id-column") {
				fault = &lineError{t.line, err}
			} else if err == nil && t.beats(best) {
				best = t
			}
		}
	}
	if best == nil {
		return nil, cmp.Or[error](fault, &columnError{"--input-column", o.inputColumn(), widest})
	}
	if best.id < 0 && best.continuesTable(head) {
		return nil, &lineError{best.line, fmt.Errorf("this row names %q, but line 1 may be the header: name its column with --input-column, or put an empty line below a title", o.inputColumn())}
	}
	best.nameAll()
	return best, nil
}

// continuesTable says that all lines above the header are full rows, which a title is not.
func (t *table) continuesTable(head []byte) bool {
	if t.line == 1 || len(t.names) == 1 {
		return false
	}
	rows := t.reader(bytes.NewReader(head), true)
	for next := 1; next < t.line; {
		cells, err := rows.Read()
		if err != nil || len(cells) != len(t.names) || allBlank(cells[1:]) {
			return false
		}
		if line, _ := rows.FieldPos(0); line != next {
			return false
		}
		next += 1 + strings.Count(strings.Join(cells, ""), "\n")
	}
	return true
}

func (t *table) beats(other *table) bool {
	if other == nil || t.id >= 0 != (other.id >= 0) {
		return other == nil || t.id >= 0
	}
	return t.line < other.line
}

// unpad takes spaces, and the quotes that they hid, off the names.
func (t *table) unpad() {
	t.padded = t.comma != '\t' && len(t.names) > 1
	for i, name := range t.names {
		t.padded = t.padded && (i == 0 || strings.HasPrefix(name, " "))
		if t.names[i] = strings.TrimSpace(name); t.padded {
			t.names[i] = strings.Trim(t.names[i], `"`)
		}
	}
}

// nameAll tells apart the columns that share a name.
func (t *table) nameAll() {
	taken := map[string]bool{}
	for i, name := range t.names {
		for name != "" && taken[name] {
			name += "_" + strconv.Itoa(i+1)
		}
		t.names[i], taken[name] = name, true
	}
}

func (t *table) read(text io.Reader, emit func(Record) error) error {
	for rows, n := t.reader(text, true), 0; ; n++ {
		cells, err := rows.Read()
		if errors.Is(err, io.EOF) && t.stray > 0 && n != t.rows { // the stray quote hid the rest of its line from checkQuotes
			return &lineError{t.stray, errors.New(`from here on, stray quotes make it unclear where rows end: quote each cell that has a ", and write it as ""`)}
		} else if err != nil {
			return unlessEOF(err)
		}
		if line, _ := rows.FieldPos(0); line > t.line && !allBlank(cells) {
			if err := emit(t.record(cells, line)); err != nil {
				return err
			}
		}
	}
}

func allBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

// splitsProse tells a comma within a text, which pushed an empty cell off the row's end, from a separator at the end.
func splitsProse(cells []string) bool {
	return slices.ContainsFunc(cells, func(cell string) bool { return strings.HasPrefix(cell, " ") })
}

func (t *table) record(cells []string, line int) Record {
	r := Record{Line: line}
	if n := len(t.names); len(cells) > n && (!allBlank(cells[n:]) || splitsProse(cells[1:n])) {
		r.Err = fmt.Errorf("the row has %d cells and the header %d: put quotes around a cell that holds %q", len(cells), n, t.comma)
	}
	var others []field
	for i, name := range t.names {
		var cell string
		if i < len(cells) {
			cell = strings.ReplaceAll(cells[i], string(hiddenQuote), `"`)
		}
		if i == t.id {
			r.Job.ID = wire.ID(strings.TrimSpace(cell))
		}
		if i == t.input {
			r.Job.Input = wire.Text(cell)
		} else if i != t.id && name+cell != "" {
			others = append(others, field{cmp.Or(name, "column "+strconv.Itoa(i+1)), []byte(wire.Text(cell))})
		}
	}
	r.Job.Meta = object(others)
	return r
}
