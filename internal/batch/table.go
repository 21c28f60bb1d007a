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

	// rows counts the rows under strict quoting, and stray is the first line with a quote in a plain cell.
	rows, stray int
}

func (t *table) reader(text io.Reader, lazyQuotes bool) *csv.Reader {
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
	best.nameAll()
	return best, nil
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

// checkQuotes refuses a quoted cell that does not end where it should, since it
// could swallow the rows after it. A quote within a plain cell is just a character.
func (t *table) checkQuotes(text io.Reader) error {
	counted := &lineCounter{Reader: text}
	for rows, line := t.reader(counted, false), 0; ; {
		counted.limit = counted.read + 2*wire.MaxJobBytes
		_, err := rows.Read()
		e, malformed := errors.AsType[*csv.ParseError](err)
		switch {
		case errors.Is(err, errTooLarge):
			return &lineError{line + 1, fmt.Errorf("%w: look for a quote that is not closed", errTooLarge)}
		case errors.Is(err, csv.ErrQuote):
			return &lineError{e.StartLine, errors.New(`a quoted cell does not end at a separator: close its quote, and write each " within it as ""`)}
		case malformed:
			t.stray = cmp.Or(t.stray, e.Line)
		case err != nil:
			return unlessEOF(err)
		default:
			line, _ = rows.FieldPos(0)
		}
		t.rows++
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

func (t *table) record(cells []string, line int) Record {
	r := Record{Line: line}
	if n := len(t.names); len(cells) > n && !allBlank(cells[n:]) {
		r.Err = fmt.Errorf("the row has %d cells and the header %d: put quotes around a cell that holds %q", len(cells), n, t.comma)
	}
	var others []field
	for i, name := range t.names {
		var cell string
		if i < len(cells) {
			cell = cells[i]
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
