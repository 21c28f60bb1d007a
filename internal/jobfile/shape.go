package jobfile

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair/task"
)

// Shape is what a task says of its values, from which a table gets its columns. The zero value says nothing.
type Shape struct {
	// Schema is the JSON Schema of a value, or nil.
	Schema []byte

	// Scored says that values have a confidence.
	Scored bool
}

// NextShape is the shape of a task that rows may go on to.
type NextShape struct {
	Task string
	Shape
}

// ShapeOf returns the shape of a task's values.
func ShapeOf(d *task.Definition) Shape {
	s := Shape{Schema: d.Schema, Scored: d.Confidence != nil}
	switch {
	case d.Multiple:
		s.Schema = []byte(`{"type":"array"}`)
	case d.Labels != nil || d.Pattern != "":
		s.Schema = []byte(`{"type":"string"}`)
	}
	return s
}

// place is the keywords of all the schemas that may apply to one part of a value, in the order of their text.
type place []field

// at returns the place of the part that a list of keys and indexes leads to. It is empty if the schema is silent.
func (s Shape) at(tokens []string) place {
	p := s.expand(s.Schema, map[string]bool{})
	for _, token := range tokens {
		var inside place
		for _, schema := range p.children(token) {
			inside = append(inside, s.expand(schema, map[string]bool{})...)
		}
		p = inside
	}
	return p
}

// expand returns a schema's keywords, with those of its references and alternatives.
func (s Shape) expand(schema []byte, followed map[string]bool) place {
	var p place
	for _, keyword := range members(schema) {
		switch keyword.name {
		case "$ref":
			ref, _ := url.PathUnescape(cell(keyword.value)) // the schema has been compiled
			if pointer, local := strings.CutPrefix(ref, "#"); local && !followed[ref] {
				followed[ref] = true
				p = append(p, s.expand(lookUp(s.Schema, jsonvalue.Tokens(pointer)), followed)...)
			}
		case "allOf", "anyOf", "oneOf":
			for _, branch := range elements(keyword.value) {
				p = append(p, s.expand(branch, followed)...)
			}
		default:
			p = append(p, keyword)
		}
	}
	return p
}

func (p place) children(token string) (schemas []jsontext.Value) {
	for _, keyword := range p {
		if keyword.name == "items" && kindHolding(token) == "array" {
			schemas = append(schemas, keyword.value)
		}
		if keyword.name == "properties" {
			schemas = append(schemas, lookUp(keyword.value, []string{token}))
		}
	}
	return schemas
}

// properties returns the names of the properties that the place lists.
func (p place) properties() (names []string) {
	for _, keyword := range p {
		if keyword.name != "properties" {
			continue
		}
		for _, name := range namesOf(members(keyword.value)) {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// allows says that the place names a type of JSON Schema among its own, or names none.
func (p place) allows(kind string) bool {
	isType := func(keyword field) bool { return keyword.name == "type" }
	names := func(keyword field) bool { return isType(keyword) && strings.Contains(cell(keyword.value), kind) }
	return !slices.ContainsFunc(p, isType) || slices.ContainsFunc(p, names)
}

// kindHolding returns the type of JSON Schema whose parts a token of a pointer names.
func kindHolding(token string) string {
	if _, err := strconv.Atoi(token); err == nil {
		return "array"
	}
	return "object"
}
