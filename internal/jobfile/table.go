package jobfile

import (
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

// table is the shape of a CSV or TSV file, or of a sheet.
type table struct {
	comma rune

	// padded says that a space follows each separator.
	padded bool

	// line is the header's, and titles are the rows above it.
	line   int
	titles [][]string
	names  []string
	columns

	// continues says that the rows above the header look like data.
	continues bool

	// unquoted says that a quote is a character like any other, as in most TSV that programs write.
	unquoted bool

	quoting
}

// Whether a reader takes a quote that is out of place for a character, or for an error.
const (
	lazyQuotes   = true
	strictQuotes = false
)

func (t *table) reader(text io.Reader, lazy bool) *csv.Reader {
	if t.unquoted {
		text = transform.NewReader(text, replacing('"', hiddenQuote))
	}
	r := csv.NewReader(text)
	r.Comma = t.comma
	r.TrimLeadingSpace = t.padded
	r.LazyQuotes = lazy
	r.FieldsPerRecord = -1
	r.ReuseRecord = true
	return r
}

func (t *table) read(text io.Reader, emit func(Record) error) error {
	rows := t.reader(text, lazyQuotes)
	names := t.distinctNames()
	for n := 0; ; n++ {
		cells, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return t.checkCount(n)
		}
		if err != nil {
			return err
		}
		line, _ := rows.FieldPos(0)
		isData, err := t.isData(cells, line)
		if err != nil {
			return err
		}
		if !isData {
			continue
		}
		if err := emit(t.record(names, cells, line)); err != nil {
			return err
		}
	}
}

// isData tells a record's row from titles, headers and empty rows. It refuses the header of another table.
func (t *table) isData(cells []string, line int) (bool, error) {
	switch {
	case line <= t.line || allBlank(cells):
		return false, nil
	case len(t.names) > 1 && t.repeatsHeading(cells):
		return false, nil
	case t.isOtherHeader(cells):
		return false, &lineError{line, errOtherHeader}
	}
	return true, nil
}

// otherColumns returns the named columns that come back in meta, as fields with no values.
func (t *table) otherColumns() []field {
	var others []field
	for i, name := range t.distinctNames() {
		if name != "" && !t.takes(i) {
			others = append(others, field{name: name})
		}
	}
	return others
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

func allBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return !isBlank(cell) })
}

// overflows says that a row has more cells than the header. Empty ones at its end are harmless,
// unless a cell starts with a space: then a comma within a text has pushed them there.
func (t *table) overflows(cells []string) bool {
	width := len(t.names)
	if len(cells) <= width {
		return false
	}
	followsComma := func(cell string) bool { return strings.HasPrefix(cell, " ") }
	return !allBlank(cells[width:]) || slices.ContainsFunc(cells[1:width], followsComma)
}

func (t *table) record(names, cells []string, line int) Record {
	r := Record{Line: line}
	row := make([]field, len(names))
	var others []field
	for i, name := range names {
		var text string
		if i < len(cells) {
			text = strings.ReplaceAll(cells[i], string(hiddenQuote), `"`)
		}
		row[i] = field{name, []byte(wire.Text(text))}
		switch {
		case i == t.id:
			r.Job.ID = wire.ID(strings.TrimSpace(text))
		case t.takes(i):
		case name != "":
			others = append(others, row[i])
		case text != "":
			others = append(others, field{"column " + strconv.Itoa(i+1), row[i].value})
		}
	}
	r.Job.Meta = object(others)
	r.Job.Input, r.Err = t.input(row)
	switch {
	case t.overflows(cells):
		r.Err = fmt.Errorf("the row has %d cells and the header %d: put quotes around a cell that holds %q",
			len(cells), len(names), t.comma)
	case len(names) == 1 && holdsName(cells[0], names[0]):
		r.Err = errHeaderOrInput
	}
	return r
}
