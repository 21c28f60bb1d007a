package schema

import (
	"fmt"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/emend/emend/internal/jsonvalue"
)

// A dialect is a draft of JSON Schema.
type dialect struct {
	version int
	draft   *jsonschema.Draft

	// meta judges schemas. The library does so too, but its errors are hard to read.
	meta func() *node
}

var (
	draft2019 = newDialect(2019, jsonschema.Draft2019)
	draft2020 = newDialect(2020, jsonschema.Draft2020)

	dialects = map[string]*dialect{
		"draft-04/schema":      newDialect(4, jsonschema.Draft4),
		"draft-06/schema":      newDialect(6, jsonschema.Draft6),
		"draft-07/schema":      newDialect(7, jsonschema.Draft7),
		"draft/2019-09/schema": draft2019,
		"draft/2020-12/schema": draft2020,
		"schema":               draft2020,
	}
)

func newDialect(version int, draft *jsonschema.Draft) *dialect {
	return &dialect{version, draft, sync.OnceValue(func() *node {
		meta, err := build(jsonschema.NewCompiler(), draft.URL(), nil)
		if err != nil {
			panic(err) // the meta-schemas are built in
		}
		return meta
	})}
}

// dialectOf returns the draft that a $schema keyword names.
func dialectOf(name any) (*dialect, error) {
	url, _ := name.(string)
	_, path, _ := strings.Cut(strings.TrimRight(url, "#/"), "://json-schema.org/")
	if d, ok := dialects[path]; ok {
		return d, nil
	}
	cause := fmt.Sprintf("expected the URL of draft 4, 6, 7, 2019-09 or 2020-12, such as %q, got %s",
		jsonschema.Draft2020.URL(), jsonvalue.Brief(name))
	return nil, invalid("/$schema", cause)
}

// A holding says how a keyword holds subschemas.
type holding int

const (
	holdsNone  holding = iota
	holdsOne           // or a list of them
	holdsNamed         // in an object
)

type keyword struct {
	since int // the first draft that has it
	holds holding
	about kinds // the values that it constrains; zero for all
}

var keywords = map[string]keyword{
	"$ref": {}, "type": {}, "enum": {}, "format": {}, "const": {since: 6},
	"$recursiveRef": {since: 2019}, "$dynamicRef": {since: 2020},

	"$defs": {holds: holdsNamed}, "definitions": {holds: holdsNamed},
	"allOf": {holds: holdsOne}, "anyOf": {holds: holdsOne}, "oneOf": {holds: holdsOne}, "not": {holds: holdsOne},
	"if": {7, holdsOne, 0}, "then": {7, holdsOne, 0}, "else": {7, holdsOne, 0},

	"minLength": {about: kindString}, "maxLength": {about: kindString}, "pattern": {about: kindString},

	"minimum": {about: numeric}, "exclusiveMinimum": {about: numeric}, "multipleOf": {about: numeric},
	"maximum": {about: numeric}, "exclusiveMaximum": {about: numeric},

	"minItems": {about: kindArray}, "maxItems": {about: kindArray}, "uniqueItems": {about: kindArray},
	"items":            {0, holdsOne, kindArray},
	"additionalItems":  {0, holdsOne, kindArray},
	"contains":         {6, holdsOne, kindArray},
	"minContains":      {2019, holdsNone, kindArray},
	"maxContains":      {2019, holdsNone, kindArray},
	"unevaluatedItems": {2019, holdsOne, kindArray},
	"prefixItems":      {2020, holdsOne, kindArray},

	"minProperties": {about: kindObject}, "maxProperties": {about: kindObject}, "required": {about: kindObject},
	"properties":            {0, holdsNamed, kindObject},
	"patternProperties":     {0, holdsNamed, kindObject},
	"additionalProperties":  {0, holdsOne, kindObject},
	"dependencies":          {0, holdsNamed, kindObject},
	"propertyNames":         {6, holdsOne, kindObject},
	"dependentRequired":     {2019, holdsNone, kindObject},
	"dependentSchemas":      {2019, holdsNamed, kindObject},
	"unevaluatedProperties": {2019, holdsOne, kindObject},
}

// changedIn2020 lists the keywords without which a schema means the same in 2019-09.
var changedIn2020 = []string{
	"prefixItems", "unevaluatedItems", "$anchor", "$dynamicAnchor", "$dynamicRef", "$vocabulary",
}
