package batch

import (
	"bytes"
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/consumer/wire"
)

// A Writer writes one row whole, so that what is written so far is always sound.
type Writer func(*Row) error

// JSONLines writes each row's outcome.
func JSONLines(w io.Writer) Writer {
	return func(row *Row) error {
		data, err := wire.Encode(row.Outcome)
		if err == nil {
			_, err = w.Write(append(data, '\n'))
		}
		return err
	}
}

// CSV writes a header, and then rows in which no cell can become a formula.
// Columns are those of the input; each of the value's fields gets one too.
func CSV(w io.Writer, columns, fields []string) (Writer, error) {
	values := []string{"value"}
	if len(fields) > 0 {
		values = nil
		for _, name := range fields {
			values = append(values, "value."+name)
		}
		values, fields = append(values, "value"), append(slices.Clone(fields), "")
	}
	own := slices.Concat([]string{"status"}, values, []string{"reason", "problems", "attempts", "tokens", "usd"})
	header := []string{"id", "input"}
	for _, name := range columns {
		for slices.Contains(header, name) || slices.Contains(own, name) {
			name = "meta." + name
		}
		header = append(header, name)
	}
	s := &sheet{csv: csv.NewWriter(w), columns: columns, fields: fields}
	return s.row, s.write(append(header, own...))
}

type sheet struct {
	csv             *csv.Writer
	columns, fields []string
	decoder         jsontext.Decoder
}

func (s *sheet) row(row *Row) error {
	o := row.Outcome
	var value []byte
	if o.Shelf() == wire.Results { // in a cell, a fallback's safe value would pass for an answer
		value = o.Value
	}
	values := []string{cell(value)}
	if s.fields != nil {
		values = spread(cellsOf(&s.decoder, value, ""), s.fields, "")
	}
	var problems []string
	for _, p := range o.Problems {
		problems = append(problems, strings.TrimPrefix(p.Path+": "+p.Message, ": "))
	}
	var usd string
	if o.Usage.USD != nil {
		usd = o.Usage.USD.String()
	}
	return s.write(slices.Concat(
		[]string{o.ID, cell(row.Job.Input)}, spread(cellsOf(&s.decoder, o.Meta, "meta"), s.columns, "meta"), []string{string(o.Status)}, values,
		[]string{string(o.Reason), strings.Join(problems, "; "), strconv.Itoa(o.Attempts), strconv.FormatInt(o.Usage.Tokens(), 10), usd}))
}

func (s *sheet) write(cells []string) error {
	for i, text := range cells {
		cells[i] = inert(text)
	}
	return s.csv.WriteAll([][]string{cells})
}

// cellsOf returns an object's fields, and any other value as one field.
func cellsOf(dec *jsontext.Decoder, value []byte, name string) []field {
	if value == nil {
		return nil
	}
	dec.Reset(bytes.NewBuffer(value))
	if fields, err := fieldsOf(dec); err == nil {
		return fields
	}
	return []field{{name, value}}
}

// spread puts fields under their names, and those that have no column together under the name rest.
func spread(fields []field, names []string, rest string) []string {
	cells := make([]string, len(names))
	var others []field
	for _, f := range fields {
		if i := slices.Index(names, f.name); i >= 0 && f.name != rest {
			cells[i] = cell(f.value)
		} else {
			others = append(others, f)
		}
	}
	if i := slices.Index(names, rest); i >= 0 && len(others) == 1 && others[0].name == rest {
		cells[i] = cell(others[0].value)
	} else if i >= 0 {
		cells[i] = cell(object(others))
	}
	return cells
}

// cell is a string's text, nothing for null, and the JSON of anything else.
func cell(value []byte) string {
	switch jsontext.Value(value).Kind() {
	case jsontext.KindString:
		text, _ := jsontext.AppendUnquote(nil, value)
		return string(text)
	case jsontext.KindNull:
		return ""
	}
	compact, _ := jsontext.AppendFormat(nil, value)
	return string(compact)
}

// inert puts an apostrophe before text that a spreadsheet would run. A plain negative number is left alone.
func inert(text string) string {
	visible := strings.TrimLeftFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) })
	formula := strings.IndexAny(visible, "=+-@＝＋－＠") == 0 || strings.IndexAny(text, "\t\r") == 0
	if formula && (text[0] != '-' || !jsontext.Value(text).IsValid()) {
		return "'" + text
	}
	return text
}

// Fields returns the names of a JSON Schema's own properties, in its order.
func Fields(schema []byte) (names []string) {
	var dec jsontext.Decoder
	for _, keyword := range cellsOf(&dec, schema, "") {
		if keyword.name == "properties" {
			for _, property := range cellsOf(&dec, keyword.value, "") {
				names = append(names, property.name)
			}
		}
	}
	return names
}
