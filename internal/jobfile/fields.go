package jobfile

import (
	"bytes"
	"errors"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A field is a named JSON value of a row.
type field struct {
	name  string
	value jsontext.Value
}

func namesOf(fields []field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	return names
}

// object writes fields as a JSON object, or as nothing if there are none.
func object(fields []field) []byte {
	if len(fields) == 0 {
		return nil
	}
	b := []byte{'{'}
	for i, f := range fields {
		if i > 0 {
			b = append(b, ',')
		}
		b, _ = jsontext.AppendQuote(b, f.name)
		b = append(b, ':')
		b = append(b, f.value...)
	}
	return append(b, '}')
}

var errNoObject = errors.New(`a record is a JSON object, such as {"id":"1","input":"text"}`)

// readFields reads the members of the object that data starts with. With an error it returns those before it.
// The decoder is passed in only to spare its allocation.
func readFields(dec *jsontext.Decoder, data []byte) ([]field, error) {
	dec.Reset(bytes.NewBuffer(data))
	open, err := dec.ReadToken()
	if err != nil {
		return nil, err
	}
	if open.Kind() != '{' {
		return nil, errNoObject
	}
	var fields []field
	for {
		token, err := dec.ReadToken()
		if err != nil || token.Kind() == '}' {
			return fields, err
		}
		name := token.String()
		value, err := dec.ReadValue()
		if err != nil {
			return fields, err
		}
		fields = append(fields, field{name, value.Clone()})
	}
}

// asFields returns an object's fields, and any other value as one field of the given name.
func asFields(dec *jsontext.Decoder, value []byte, name string) []field {
	if value == nil {
		return nil
	}
	fields, err := readFields(dec, value)
	if err != nil {
		return []field{{name, value}}
	}
	return fields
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

// members returns an object's fields, and none for any other value.
func members(value []byte) []field {
	fields, _ := readFields(new(jsontext.Decoder), value)
	return fields
}

// elements returns a list's items, and none for any other value.
func elements(value []byte) []jsontext.Value {
	var items []jsontext.Value
	_ = json.Unmarshal(value, &items)
	return items
}

// lookUp returns the part of a value that a list of keys and indexes leads to, or nil.
func lookUp(value []byte, tokens []string) jsontext.Value {
	part, _ := cutOut(value, tokens)
	return part
}

// cutOut returns the part of a value that a list of keys and indexes leads to, and the value without it.
// An item of a list leaves null behind.
func cutOut(value []byte, tokens []string) (part, rest []byte) {
	if len(tokens) == 0 {
		return value, nil
	}
	if items := elements(value); items != nil {
		i, err := strconv.Atoi(tokens[0])
		if err != nil || i < 0 || i >= len(items) {
			return nil, value
		}
		part, items[i] = cutOut(items[i], tokens[1:])
		rest, _ = json.Marshal(items) // they came from JSON
		return part, rest
	}
	fields := members(value)
	i := slices.Index(namesOf(fields), tokens[0])
	if i < 0 {
		return nil, value
	}
	part, fields[i].value = cutOut(fields[i].value, tokens[1:])
	if fields[i].value == nil {
		fields = slices.Delete(fields, i, i+1)
	}
	return part, object(fields)
}
