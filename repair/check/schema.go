package check

import (
	"encoding/json"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/check/internal/schema"
)

// Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct{ compiled *schema.Schema }

// CompileSchema compiles a JSON Schema of draft 4, 6, 7, 2019-09 or 2020-12,
// the default. Formats are asserted and patterns are ECMA-262. A reference to a
// file or URL is an error: neither is ever read.
func CompileSchema(raw []byte) (*Schema, error) {
	compiled, err := schema.Compile(raw)
	if err != nil {
		return nil, err
	}
	return &Schema{compiled}, nil
}

// JSON returns the schema as given, compact and with its keys in order.
func (s *Schema) JSON() json.RawMessage { return s.compiled.JSON }

// Ignored describes the keywords that look like constraints but have no effect,
// each with its place and a cure.
func (s *Schema) Ignored() []string { return s.compiled.Ignored }

// Vacuous returns an error for a schema that was meant to check a value and
// checks nothing, such as {"vendor": "string"}.
func (s *Schema) Vacuous() error { return s.compiled.Vacuous }

// Validate returns what is wrong with data, a [repair.Value.Data]: at most 100
// problems, sorted by path. A value that takes too much work to judge has a problem.
func (s *Schema) Validate(data any) []repair.Problem { return s.compiled.Validate(data) }
