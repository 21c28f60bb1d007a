package jobfile

import (
	"bytes"
	"errors"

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

// Fields returns the names of a JSON Schema's own properties, in its order.
func Fields(schema []byte) []string {
	var dec jsontext.Decoder
	for _, keyword := range asFields(&dec, schema, "") {
		if keyword.name == "properties" {
			return namesOf(asFields(&dec, keyword.value, ""))
		}
	}
	return nil
}
