// Package schema compiles JSON Schemas and judges values by them, with bounded work.
//
// Package jsonschema checks a schema and resolves its drafts and references.
// The graph that it compiles is then turned into rules and run here, because its
// own Validate cannot be stopped, takes exponential time on recursive unions,
// knows only RE2 patterns and leaves the facts of a problem inside prose.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair"
)

// A name that is no file path keeps relative references off the disk.
const (
	baseURL = "mem:///"
	rootURL = baseURL + "schema.json"
)

// Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct {
	// JSON is the schema as given, but compact.
	JSON json.RawMessage

	// Ignored describes each keyword that has no effect.
	Ignored []string

	// Vacuous explains a schema that was meant to check a value and checks nothing. It is nil for any other.
	Vacuous error

	root *node
}

// Compile never reads a file or the network.
func Compile(raw []byte) (*Schema, error) {
	if len(raw) > maxSourceBytes {
		return nil, errTooLarge
	}
	compact, tree, err := jsonvalue.Parse(string(raw))
	if err != nil {
		return nil, fmt.Errorf("cannot read the schema as JSON: %w", err)
	}
	if len(compact) > maxBytes {
		return nil, errTooLarge
	}
	doc, err := prepare(compact, tree)
	if err != nil {
		return nil, err
	}
	for _, pointer := range doc.roots {
		sub, _ := jsonvalue.At(doc.tree, pointer)
		if problems := validate(doc.dialect.meta(), sub); len(problems) > 0 {
			return nil, invalid(pointer+problems[0].Path, problems[0].Message)
		}
	}
	root, err := doc.compile()
	if err != nil {
		return nil, err
	}
	return &Schema{JSON: compact, Ignored: doc.ignored(), Vacuous: doc.vacuous(), root: root}, nil
}

// Validate returns what is wrong with data, sorted by path.
func (s *Schema) Validate(data any) []repair.Problem { return validate(s.root, data) }

func invalid(pointer, cause string) error {
	return fmt.Errorf("invalid schema at %s: %s", place(pointer), cause)
}

// place names a part of the schema, safely for a terminal.
func place(pointer string) string {
	quoted := fmt.Sprintf("%q", "#"+pointer)
	return quoted[1 : len(quoted)-1]
}

func (d *document) compile() (root *node, err error) {
	defer func() { // the library asserts the types of keywords that old meta-schemas leave open
		if cause := recover(); cause != nil {
			err = fmt.Errorf("invalid schema: %v", cause)
		}
	}()
	text, err := json.Marshal(d.tree)
	if err != nil {
		return nil, err
	}
	c := jsonschema.NewCompiler()
	c.Draft = d.dialect.draft
	c.LoadURL = func(url string) (io.ReadCloser, error) {
		return nil, fmt.Errorf("the reference to %.200q leaves the schema, and files and URLs are never read; "+
			"copy its target into $defs", strings.TrimPrefix(url, baseURL))
	}
	c.RegisterExtension("deadline", d.deadline.meta(), d.deadline)
	if err := c.AddResource(rootURL, bytes.NewReader(text)); err != nil {
		return nil, err
	}
	root, err = build(c, rootURL, d)
	if err != nil {
		return nil, reword(err)
	}
	return root, nil
}

// reword takes the library's name, and ours for the schema, out of an error.
func reword(err error) error {
	if wrapper, ok := errors.AsType[*jsonschema.SchemaError](err); ok {
		err = wrapper.Err
	}
	text := strings.NewReplacer("jsonschema: ", "", rootURL, "").Replace(err.Error())
	return fmt.Errorf("invalid schema: %.500s", text)
}
