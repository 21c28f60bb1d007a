package jobfile

import (
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/consumer/wire"
)

var errDataFrame = errors.New(`it holds a whole table as one JSON value, as pandas' to_json() writes by default: ` +
	`save it with orient="records", lines=True; or, if it is one record, put [ and ] around it`)

// refuseDataFrame refuses a JSON file that is one table, which would pass for a single record.
func refuseDataFrame(text io.Reader) error {
	counted := &lineCounter{Reader: text}
	counted.allow(3 * wire.MaxJobBytes)
	dec := jsontext.NewDecoder(counted)
	if dec.PeekKind() == '[' {
		_, _ = dec.ReadToken() // it has been peeked at
		if dec.PeekKind() == '[' {
			return errors.New(`its rows are arrays, with no column names: write each as an object, ` +
				`as pandas' to_json() does with orient="records"`)
		}
		return nil
	}
	value, _ := dec.ReadValue() // what is broken is reported as its records are read
	members, _ := readFields(new(jsontext.Decoder), value)
	if len(members) == 0 || !isDataFrame(members) {
		return nil
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return nil // one of several records
	}
	return errDataFrame
}

// isDataFrame knows the forms in which an object's members are the columns, the rows or the parts of a table.
func isDataFrame(members []field) bool {
	names := namesOf(members)
	if areRowNumbers(names) || areTableParts(names) {
		return true
	}
	first := members[0].value
	if len(members) == 1 {
		return first.Kind() == '{' && areRowNumbers(labelsOf(first))
	}
	labels := labelsOf(first)
	differs := func(f field) bool { return !slices.Equal(labelsOf(f.value), labels) }
	return len(labels) > 0 && !slices.ContainsFunc(members[1:], differs)
}

// areTableParts says that the names are "data", and those of what describes it.
func areTableParts(names []string) bool {
	describes := func(name string) bool { return name == "columns" || name == "index" || name == "schema" }
	other := func(name string) bool { return !describes(name) && name != "data" && name != "name" }
	return slices.Contains(names, "data") && slices.ContainsFunc(names, describes) && !slices.ContainsFunc(names, other)
}

// labelsOf returns an object's keys, an array's indexes, and nothing for any other value.
func labelsOf(value jsontext.Value) []string {
	if fields, err := readFields(new(jsontext.Decoder), value); err == nil {
		return namesOf(fields)
	}
	var items []jsontext.Value
	_ = json.Unmarshal(value, &items) // what is no array has none
	labels := make([]string, len(items))
	for i := range items {
		labels[i] = strconv.Itoa(i)
	}
	return labels
}

func areRowNumbers(labels []string) bool {
	for _, label := range labels {
		if _, err := strconv.ParseUint(label, 10, 64); err != nil {
			return false
		}
	}
	return len(labels) > 0
}
