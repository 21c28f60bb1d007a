package rescue

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/emend/emend/internal/jsonvalue"
)

// A Guide is what a JSON Schema says about the shape of a reply. It may allow
// more than the schema does, never less. It is safe for concurrent use.
type Guide struct {
	// keywords is the top level of the schema.
	keywords map[string]any
	root     options
}

var anyObject = &Guide{root: options{{kinds: kindObject}}}

// NewGuide reads a JSON Schema. Where it cannot follow the schema, as with a
// reference to another document, it guides no fixes.
func NewGuide(schema json.RawMessage) *Guide {
	_, data, _ := jsonvalue.Parse(string(schema)) // what is not JSON allows anything
	c := compiler{schema: data, done: map[string]*options{}, steps: maxSteps}
	return &Guide{keywords: c.at(""), root: *c.options([]string{""})}
}

// Unions inside unions multiply, so the work spent on one schema is limited.
const (
	maxOptions = 256
	maxSteps   = 1_000_000
)

var kindsByName = map[string]kind{
	"null": kindNull, "boolean": kindBool, "integer": kindInteger, "number": kindNumber,
	"string": kindString, "array": kindArray, "object": kindObject,
}

// compiler resolves $ref, allOf, anyOf and oneOf into plain shapes. It knows
// subschemas by their JSON Pointers.
type compiler struct {
	schema any
	done   map[string]*options
	steps  int
}

func (c *compiler) at(pointer string) map[string]any {
	value, _ := jsonvalue.At(c.schema, pointer)
	keywords, _ := value.(map[string]any)
	return keywords
}

// options compiles the place where all the subschemas apply.
func (c *compiler) options(subschemas []string) *options {
	subschemas = slices.Compact(slices.Sorted(slices.Values(subschemas)))
	id := strings.Join(subschemas, "\x00") + strconv.Itoa(len(subschemas))
	if known := c.done[id]; known != nil {
		return known
	}
	result := new(options)
	c.done[id] = result // before its parts, which may refer back to it
	ways := c.expand(nil, subschemas)
	if len(ways) == 0 || len(ways) > maxOptions || c.steps < 0 {
		*result = anything
		return result
	}
	for _, way := range ways {
		if c.steps < 0 {
			*result = anything
			break
		}
		*result = append(*result, c.shape(way))
	}
	return result
}

// expand lists the ways to satisfy both the chosen and the pending subschemas.
// A way is a list of subschemas whose own keywords all apply.
func (c *compiler) expand(chosen, pending []string) (ways [][]string) {
	c.steps -= 1 + len(chosen) + len(pending)
	if c.steps < 0 {
		return nil
	}
	if len(pending) == 0 {
		return [][]string{chosen}
	}
	pointer, pending := pending[0], pending[1:]
	if slices.Contains(chosen, pointer) {
		return c.expand(chosen, pending)
	}
	keywords := c.at(pointer)
	chosen = append(slices.Clip(chosen), pointer)
	pending = slices.Concat(pending, listed(keywords, pointer, "allOf"))
	if target, ok := jsonvalue.ResolveRef(c.schema, pointer); ok {
		pending = append(pending, target)
	}
	branches := listed(keywords, pointer, "anyOf")
	if branches == nil {
		branches = listed(keywords, pointer, "oneOf")
	}
	if branches == nil {
		return c.expand(chosen, pending)
	}
	for _, branch := range branches {
		ways = append(ways, c.expand(chosen, append(slices.Clip(pending), branch))...)
		if len(ways) > maxOptions {
			break
		}
	}
	return ways
}

// listed returns the pointers of the subschemas in an array-valued keyword.
func listed(keywords map[string]any, pointer, name string) (pointers []string) {
	list, _ := keywords[name].([]any)
	for i := range list {
		pointers = append(pointers, pointer+"/"+name+"/"+strconv.Itoa(i))
	}
	return pointers
}

// shape merges the keywords of subschemas that all apply.
func (c *compiler) shape(subschemas []string) *shape {
	s := &shape{kinds: kindAny, properties: map[string]*options{}}
	properties := map[string][]string{}
	var extra, items, tuple []string
	for _, pointer := range subschemas {
		keywords := c.at(pointer)
		s.absorb(keywords)
		declared, _ := keywords["properties"].(map[string]any)
		enum, _ := keywords["enum"].([]any)
		c.steps -= len(declared) + len(enum)
		for name := range declared {
			properties[name] = append(properties[name], jsonvalue.Child(pointer+"/properties", name))
		}
		more, _ := keywords["additionalProperties"].(map[string]any)
		if len(more) > 0 && keywords["patternProperties"] == nil {
			extra = append(extra, pointer+"/additionalProperties")
		}
		positions := append(listed(keywords, pointer, "prefixItems"), listed(keywords, pointer, "items")...)
		if positions != nil {
			tuple = positions
		} else if keywords["items"] != nil {
			items = append(items, pointer+"/items")
		}
	}
	for name, pointers := range properties {
		s.properties[name] = c.options(pointers)
		s.names.Add(name, name)
	}
	for _, pointer := range tuple {
		s.tuple = append(s.tuple, c.options([]string{pointer}))
	}
	s.extra = c.options(extra)
	s.items = c.options(items)
	s.isMap = s.isMap || extra != nil
	return s
}

// absorb takes in the keywords that hold no subschemas.
func (s *shape) absorb(keywords map[string]any) {
	s.sources = append(s.sources, keywords)
	s.isMap = s.isMap || keywords["patternProperties"] != nil
	s.closed = s.closed || keywords["additionalProperties"] == false && keywords["patternProperties"] == nil
	if types := keywords["type"]; types != nil {
		s.kinds &= typeKinds(types)
	}
	required, _ := keywords["required"].([]any)
	for _, name := range required {
		if name, ok := name.(string); ok {
			s.required = append(s.required, name)
		}
	}
	if constant, ok := keywords["const"]; ok {
		s.restrict([]any{constant})
	} else if members, ok := keywords["enum"].([]any); ok {
		s.restrict(members)
	}
}

func typeKinds(types any) (kinds kind) {
	switch types := types.(type) {
	case string:
		return kindsByName[types]
	case []any:
		for _, name := range types {
			kinds |= typeKinds(name)
		}
	}
	return kinds
}

func (s *shape) restrict(members []any) {
	var kinds kind
	s.enum = new(Names)
	for _, member := range members {
		kinds |= kindOf(member)
		if text, ok := member.(string); ok {
			s.enum.Add(text, text)
		}
	}
	if kinds&kindFloat != 0 {
		kinds |= kindInteger
	}
	s.kinds &= kinds
}

func kindOf(data any) kind {
	switch v := data.(type) {
	case bool:
		return kindBool
	case json.Number:
		if strings.ContainsAny(string(v), ".eE") {
			return kindFloat
		}
		return kindInteger
	case string:
		return kindString
	case []any:
		return kindArray
	case map[string]any:
		return kindObject
	}
	return kindNull
}
