package check

import (
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/emend/emend/repair"
)

// Schema is a compiled JSON Schema.
type Schema struct {
	json     json.RawMessage
	compiled *jsonschema.Schema
}

// CompileSchema compiles a JSON Schema. It never reads a file or the network.
func CompileSchema(raw []byte) (*Schema, error) {
	compact := jsontext.Value(raw).Clone()
	if err := compact.Compact(); err != nil {
		return nil, err
	}
	c := jsonschema.NewCompiler()
	c.AssertFormat = true
	c.LoadURL = func(string) (io.ReadCloser, error) { return nil, errors.New("outside references are not followed") }
	if err := c.AddResource("mem:///schema.json", strings.NewReader(string(compact))); err != nil {
		return nil, err
	}
	compiled, err := c.Compile("mem:///schema.json")
	if err != nil {
		return nil, err
	}
	return &Schema{json: json.RawMessage(compact), compiled: compiled}, nil
}

// JSON returns the schema, compact and with its keys in order.
func (s *Schema) JSON() json.RawMessage { return s.json }

// Ignored lists the keywords that have no effect.
func (s *Schema) Ignored() []string { return nil }

// Validate returns what is wrong with data.
func (s *Schema) Validate(data any) []repair.Problem {
	var problems []repair.Problem
	var walk func(*jsonschema.ValidationError)
	walk = func(e *jsonschema.ValidationError) {
		for _, cause := range e.Causes {
			walk(cause)
		}
		if len(e.Causes) == 0 {
			path, _ := url.PathUnescape(e.InstanceLocation)
			problems = append(problems, repair.Problem{Path: path, Message: e.Message, Check: repair.CheckSchema})
		}
	}
	err := s.compiled.Validate(data)
	if e, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		walk(e)
	} else if err != nil {
		return []repair.Problem{{Message: err.Error(), Check: repair.CheckSchema}}
	}
	return problems
}
