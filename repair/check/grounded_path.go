package check

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/internal/jsonvalue"
)

// A Selector picks values of a reply, with all that is inside them. The zero value picks the whole reply.
type Selector struct{ tokens []string }

// Select reads a JSON Pointer in which * stands for every item or key, and ""
// or "/" for the whole reply. It refuses a path that the reply's schema does
// not provide for, as a misspelt one would check nothing. Plain text has a nil schema.
func Select(path string, schema json.RawMessage) (Selector, error) {
	if path == "" || path == "/" {
		return Selector{}, nil
	}
	if !jsontext.Pointer(path).IsValid() {
		return Selector{}, fmt.Errorf("%.80q must be a JSON Pointer, such as /lines/*/description", path)
	}
	if schema == nil {
		return Selector{}, fmt.Errorf("a reply of plain text has no %.80s; / is the whole reply", path)
	}
	var root any
	if err := json.Unmarshal(schema, &root); err != nil {
		return Selector{}, err
	}
	s := Selector{slices.Collect(jsontext.Pointer(path).Tokens())}
	if len(s.tokens) > jsonvalue.MaxDepth {
		return Selector{}, fmt.Errorf("the path is more than %d levels deep", jsonvalue.MaxDepth)
	}
	here := []any{root}
	for _, token := range s.tokens {
		var step selectorStep
		if here = step.take(root, here, token); step.unknown || len(here) == 0 && !step.closed() {
			break
		} else if len(here) == 0 {
			return Selector{}, fmt.Errorf("%.80s matches nothing: the schema has no %.80q there%s", path, token, step.hint())
		}
	}
	return s, nil
}

// covers reports whether the value at pointer is picked, and whether by its own name.
func (s Selector) covers(pointer jsontext.Pointer) (picked, named bool) {
	depth := 0
	for token := range pointer.Tokens() {
		if depth == len(s.tokens) {
			return true, false
		}
		if want := s.tokens[depth]; want != "*" && want != token {
			return false, false
		}
		depth++
	}
	return depth == len(s.tokens), depth == len(s.tokens)
}

// selectorLeaf is a string or number of a reply, which ends at byte end.
type selectorLeaf struct {
	pointer  jsontext.Pointer
	text     string
	isNumber bool
	size     int
	end      int
}

// selectorLeaves yields the strings and numbers of valid JSON in order.
func selectorLeaves(value json.RawMessage) iter.Seq[selectorLeaf] {
	return func(yield func(selectorLeaf) bool) {
		for dec := jsontext.NewDecoder(bytes.NewBuffer(value)); ; {
			kind := dec.PeekKind()
			if in, n := dec.StackIndex(dec.StackDepth()); kind != '"' && kind != '0' || in == '{' && n%2 == 0 {
				if _, err := dec.ReadToken(); err != nil {
					return
				}
				continue
			}
			raw, err := dec.ReadValue()
			text := raw
			if kind == '"' && err == nil {
				text, err = jsontext.AppendUnquote(nil, raw)
			}
			if err != nil || !yield(selectorLeaf{dec.StackPointer(), string(text), kind == '0', len(raw), int(dec.InputOffset())}) {
				return
			}
		}
	}
}

// selectorStep follows one token of a path through every branch of a schema.
type selectorStep struct {
	keys map[string]any

	// typed says that some branch names its types, fits that one of those can
	// hold the token, and unknown that a reference could not be followed.
	typed, fits, list, unknown bool
}

// take returns the schemas of what token names inside a value of the given schemas.
func (s *selectorStep) take(root any, schemas []any, token string) (next []any) {
	s.keys = map[string]any{}
	followed := map[string]bool{}
	for i := 0; i < len(schemas); i++ {
		schema, _ := schemas[i].(map[string]any)
		if ref, ok := schema["$ref"].(string); ok && !followed[ref] {
			followed[ref] = true
			pointer, _ := url.PathUnescape(strings.TrimPrefix(ref, "#"))
			target, ok := jsonvalue.At(root, pointer)
			schemas, s.unknown = append(schemas, target), s.unknown || !ok
		}
		s.unknown = s.unknown || schema["$dynamicRef"] != nil || schema["$recursiveRef"] != nil
		schemas = append(schemas, selectorListed(schema, "allOf", "anyOf", "oneOf", "then", "else")...)
		schemas = append(schemas, selectorNamed(schema, "dependentSchemas", "dependencies")...)
		next = append(next, s.inside(schema, token)...)
	}
	return next
}

func (s *selectorStep) inside(schema map[string]any, token string) []any {
	isIndex := token == "*" || token != "" && strings.Trim(token, "0123456789") == ""
	for _, name := range selectorListed(schema, "type") {
		s.typed, s.list = true, s.list || name == "array"
		s.fits = s.fits || name == "object" || name == "array" && isIndex
	}
	properties, _ := schema["properties"].(map[string]any)
	maps.Copy(s.keys, properties)
	next := selectorNamed(schema, "patternProperties")
	if token == "*" {
		next = append(next, selectorNamed(schema, "properties")...)
	}
	if member, ok := properties[token]; ok {
		next = append(next, member)
	} else {
		next = append(next, selectorListed(schema, "additionalProperties", "unevaluatedProperties")...)
	}
	if isIndex {
		next = append(next, selectorListed(schema, "items", "prefixItems", "additionalItems", "unevaluatedItems")...)
	}
	return next
}

func (s *selectorStep) closed() bool { return len(s.keys) > 0 || s.typed && !s.fits }

func (s *selectorStep) hint() string {
	switch {
	case s.list:
		return "; * stands for the items of a list"
	case len(s.keys) > 0:
		return fmt.Sprintf("; it has %.200s", strings.Join(slices.Sorted(maps.Keys(s.keys)), ", "))
	}
	return ""
}

// selectorListed returns the values of keywords that hold one value or a list, less any false.
func selectorListed(schema map[string]any, keywords ...string) (values []any) {
	for _, keyword := range keywords {
		if list, ok := schema[keyword].([]any); ok {
			values = append(values, list...)
		} else if value := schema[keyword]; value != nil && value != false {
			values = append(values, value)
		}
	}
	return values
}

// selectorNamed returns the values of keywords that hold a map.
func selectorNamed(schema map[string]any, keywords ...string) (values []any) {
	for _, keyword := range keywords {
		named, _ := schema[keyword].(map[string]any)
		values = slices.AppendSeq(values, maps.Values(named))
	}
	return values
}
