package batch

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/consumer/wire"
)

// Record is one row of the input, or one text file.
type Record struct {
	Job wire.Job

	// Err says why the row is no job. Job then holds what could be read of it.
	Err error

	// File and Line say where the row begins. Line is zero for a whole file.
	File string
	Line int
}

// Place names the row, as in "invoices.csv:12".
func (r *Record) Place() string {
	if r.Line == 0 {
		return r.File
	}
	return r.File + ":" + strconv.Itoa(r.Line)
}

func (r *Record) size() int {
	return len(r.Job.ID) + len(r.Job.Input) + len(r.Job.Meta) + len(r.Job.Task)
}

// maxRecordBytes leaves room in a job for its keys and its budget.
const maxRecordBytes = wire.MaxJobBytes - 8<<10

var errTooLarge = fmt.Errorf("the record is above the limit of %d MiB", wire.MaxJobBytes>>20)

// validate sets Err if no worker would take the job.
func (r *Record) validate() {
	if r.size() > maxRecordBytes {
		r.Job, r.Err = wire.Job{ID: r.Job.ID}, errTooLarge
	} else if r.Err == nil {
		r.Err = r.Job.Validate()
	}
}

// A field is a named JSON value of a row.
type field struct {
	name  string
	value jsontext.Value
}

// object writes fields as a JSON object, or as nothing if there are none.
func object(fields []field) []byte {
	if len(fields) == 0 {
		return nil
	}
	var b []byte
	for _, f := range fields {
		b, _ = jsontext.AppendQuote(append(b, ','), f.name)
		b = append(append(b, ':'), f.value...)
	}
	b[0] = '{'
	return append(b, '}')
}

// fieldsOf reads the members of the JSON value that dec is at, which must be an object.
func fieldsOf(dec *jsontext.Decoder) (fields []field, err error) {
	if open, err := dec.ReadToken(); err != nil {
		return nil, err
	} else if open.Kind() != '{' {
		return nil, errors.New(`a record is a JSON object, such as {"id":"1","input":"text"}`)
	}
	for {
		name, err := dec.ReadToken()
		if err != nil || name.Kind() == '}' {
			return fields, err
		}
		f := field{name: name.String()}
		if f.value, err = dec.ReadValue(); err != nil {
			return fields, err
		}
		f.value = f.value.Clone()
		fields = append(fields, f)
	}
}

// find returns the place of a column, or -1. Its exact name wins; otherwise case and outer spaces do not count.
func find(names []string, column string) (int, error) {
	exact := func(name string) bool { return name == column }
	match := func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), strings.TrimSpace(column)) }
	if slices.ContainsFunc(names, exact) {
		match = exact
	}
	i := slices.IndexFunc(names, match)
	if i >= 0 && slices.ContainsFunc(names[i+1:], match) {
		return -1, fmt.Errorf("two columns are named %q: rename one", column)
	}
	return i, nil
}

// columnError reports a column that a file, or a record, does not have.
type columnError struct {
	flag, column string
	have         []string
}

func (e *columnError) Error() string {
	var quoted []string
	for _, name := range e.have[:min(len(e.have), 12)] {
		quoted = append(quoted, fmt.Sprintf("%.40q", name))
	}
	return fmt.Sprintf("no column is named %q among [%s]: name the right one with %s", e.column, strings.Join(quoted, ", "), e.flag)
}

// columns finds the id, which may be absent unless it was asked for by name, and the input.
func (o *Options) columns(names []string) (id, input int, err error) {
	if id, err = find(names, o.idColumn()); err != nil {
		return -1, -1, err
	}
	switch input, err = find(names, o.inputColumn()); {
	case err != nil:
	case input < 0:
		err = &columnError{"--input-column", o.inputColumn(), names}
	case id < 0 && o.IDColumn != "":
		err = &columnError{"--id-column", o.IDColumn, names}
	}
	return id, input, err
}
