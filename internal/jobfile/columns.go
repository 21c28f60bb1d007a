package jobfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	idFlag    = "--id-column"
	inputFlag = "--input-column"
)

func (o *Options) inputColumns() []string {
	if len(o.InputColumns) == 0 {
		return []string{"input"}
	}
	return o.InputColumns
}

// columns says where a row's id and input are. The id is -1 if there is none.
type columns struct {
	id     int
	inputs []int

	// keys are the names of the inputs as they were asked for, which every file may spell in its own case.
	keys []string
}

func (c columns) hasID() bool { return c.id >= 0 }

// takes says that a column is part of the job, and so does not come back in its meta.
func (c columns) takes(i int) bool { return i == c.id || slices.Contains(c.inputs, i) }

// input is the value of the one input column, or an object of several.
func (c columns) input(row []field) ([]byte, error) {
	if len(c.inputs) == 1 {
		return row[c.inputs[0]].value, nil
	}
	parts := make([]field, len(c.inputs))
	for i, column := range c.inputs {
		parts[i] = field{c.keys[i], row[column].value}
	}
	filled := func(f field) bool { return !isBlank(cell(f.value)) }
	if !slices.ContainsFunc(parts, filled) {
		return object(parts), errors.New("the input is empty")
	}
	return object(parts), nil
}

// findColumns finds the input, and the id, which may be absent unless it was asked for by name.
// The id is found even if the input is not, so that a bad row can be named.
func (o *Options) findColumns(names []string) (columns, error) {
	id, err := findColumn(names, cmp.Or(o.IDColumn, "id"))
	found := columns{id: id, keys: o.inputColumns()}
	if err != nil {
		return found, err
	}
	for _, name := range o.inputColumns() {
		i, err := findColumn(names, name)
		switch {
		case err != nil:
			return found, err
		case i < 0:
			return found, &columnError{inputFlag, name, names}
		case slices.Contains(found.inputs, i):
			return found, fmt.Errorf("%s names %q twice", inputFlag, names[i])
		}
		found.inputs = append(found.inputs, i)
	}
	if !found.hasID() && o.IDColumn != "" {
		return found, &columnError{idFlag, o.IDColumn, names}
	}
	return found, nil
}

// findColumn returns the place of a column, or -1. Its exact name wins; otherwise case and outer spaces do not count.
func findColumn(names []string, column string) (int, error) {
	match := func(name string) bool { return sameName(name, column) }
	if slices.Contains(names, column) {
		match = func(name string) bool { return name == column }
	}
	i := slices.IndexFunc(names, match)
	if i >= 0 && slices.ContainsFunc(names[i+1:], match) {
		return -1, fmt.Errorf("two columns are named %q: rename one", column)
	}
	return i, nil
}

func sameName(a, b string) bool { return strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b)) }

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
	return fmt.Sprintf("no column is named %q among [%s]: name the right one with %s",
		e.column, strings.Join(quoted, ", "), e.flag)
}

// lacksInputColumn says that err is about a missing input column.
func lacksInputColumn(err error) bool {
	e, ok := errors.AsType[*columnError](err)
	return ok && e.flag == inputFlag
}
