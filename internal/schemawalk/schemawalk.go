// Package schemawalk follows a path into a value through the value's JSON Schema.
//
// It tells what a schema provides for at one place, in any of its branches. It
// judges no value.
package schemawalk

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/internal/spelling"
)

// Any is the step to every item of a list and every member of an object.
const Any = "*"

// A Place is the subschemas that describe one part of a value, each known by its JSON Pointer.
// It is not safe for concurrent use.
type Place struct {
	schema any

	// entries are those that the parent's keywords name. All adds their references and branches.
	entries, all []string

	// unknown says that a reference could not be followed, so that anything may be here.
	unknown bool

	// steps remembers the results of Step, as paths share their beginnings.
	steps map[string]Place
}

// Root returns the place of the whole value, given a schema from [jsonvalue.Parse].
func Root(schema any) Place { return expand(schema, []string{""}) }

func expand(schema any, entries []string) Place {
	p := Place{schema: schema, entries: entries, steps: map[string]Place{}}
	seen := map[string]bool{}
	for pending := slices.Clone(entries); len(pending) > 0; {
		pointer := pending[0]
		pending = pending[1:]
		if seen[pointer] {
			continue
		}
		seen[pointer] = true
		p.all = append(p.all, pointer)

		keywords := p.keywords(pointer)
		if target, ok := jsonvalue.ResolveRef(schema, pointer); ok {
			pending = append(pending, target)
		} else if keywords["$ref"] != nil || keywords["$dynamicRef"] != nil || keywords["$recursiveRef"] != nil {
			p.unknown = true
		}
		pending = append(pending, listed(keywords, pointer, "allOf", "anyOf", "oneOf", "then", "else")...)
		pending = append(pending, named(keywords, pointer, "dependentSchemas", "dependencies")...)
	}
	return p
}

// Step returns the place of a key, an index or [Any] inside the value at p.
func (p Place) Step(token string) Place {
	if next, ok := p.steps[token]; ok {
		return next
	}
	var entries []string
	for _, pointer := range p.all {
		keywords := p.keywords(pointer)
		entries = append(entries, named(keywords, pointer, "patternProperties")...)
		if token == Any {
			entries = append(entries, named(keywords, pointer, "properties")...)
		}
		properties, _ := keywords["properties"].(map[string]any)
		if _, isDeclared := properties[token]; isDeclared {
			entries = append(entries, jsonvalue.Child(pointer+"/properties", token))
		} else {
			entries = append(entries, listed(keywords, pointer, "additionalProperties", "unevaluatedProperties")...)
		}
		if isIndex(token) {
			items := listed(keywords, pointer, "items", "prefixItems", "additionalItems", "unevaluatedItems")
			entries = append(entries, items...)
		}
	}
	next := expand(p.schema, entries)
	next.unknown = next.unknown || p.unknown
	p.steps[token] = next
	return next
}

// Pointers returns where the subschemas at p are in the schema.
func (p Place) Pointers() []string { return slices.Clone(p.all) }

// Values returns what the subschemas at p give for a keyword.
func (p Place) Values(keyword string) []any {
	var values []any
	for _, pointer := range p.all {
		if value, ok := p.keywords(pointer)[keyword]; ok {
			values = append(values, value)
		}
	}
	return values
}

// Keys returns the declared keys of an object at p, sorted.
func (p Place) Keys() []string {
	keys := map[string]any{}
	for _, value := range p.Values("properties") {
		properties, _ := value.(map[string]any)
		maps.Copy(keys, properties)
	}
	return slices.Sorted(maps.Keys(keys))
}

// Types returns the names of the types that the subschemas at p list.
func (p Place) Types() []string {
	var types []string
	for _, value := range p.Values("type") {
		types = append(types, typeNames(value)...)
	}
	return types
}

// A Gap is a step of a path that a schema does not provide for.
type Gap struct {
	// Forbidden says that no valid value has it. Otherwise it is only not declared.
	Forbidden bool

	token string
	at    Place
}

// FindGap returns the first gap on a path from p, or nil.
func (p Place) FindGap(path []string) *Gap {
	for _, token := range path {
		next := p.Step(token)
		if next.unknown {
			return nil
		}
		if len(next.entries) > 0 {
			p = next
			continue
		}
		forbidden := p.forbids(token)
		if !forbidden && len(p.Keys()) == 0 {
			return nil // the schema says nothing of what is inside
		}
		return &Gap{Forbidden: forbidden, token: token, at: p}
	}
	return nil
}

// String says what is missing, and what the schema has in its place.
func (g *Gap) String() string {
	text := fmt.Sprintf("the schema has no %.80q there", g.token)
	keys := g.at.Keys()
	if g.InList() {
		return text + ", but a list"
	}
	if len(keys) == 0 {
		return text
	}
	text += fmt.Sprintf("; it has %.200s", strings.Join(keys, ", "))
	if meant := spelling.Nearest(g.token, keys); meant != "" {
		text += fmt.Sprintf("; did you mean %.80q?", meant)
	}
	return text
}

// InList reports whether a list stands where the path expects an object.
func (g *Gap) InList() bool { return slices.Contains(g.at.Types(), "array") }

// forbids reports whether every valid value at p lacks a token that no subschema declares.
func (p Place) forbids(token string) bool {
	verdicts := map[string]bool{}
	var forbids func(pointer string) bool
	every := func(pointers []string) bool {
		allows := func(pointer string) bool { return !forbids(pointer) }
		return len(pointers) > 0 && !slices.ContainsFunc(pointers, allows)
	}
	forbids = func(pointer string) bool {
		if verdict, known := verdicts[pointer]; known {
			return verdict
		}
		verdicts[pointer] = false // ends a cycle of references
		keywords := p.keywords(pointer)
		target, isRef := jsonvalue.ResolveRef(p.schema, pointer)
		verdicts[pointer] = isClosed(keywords, token) ||
			isRef && forbids(target) ||
			slices.ContainsFunc(listed(keywords, pointer, "allOf"), forbids) ||
			every(listed(keywords, pointer, "anyOf")) ||
			every(listed(keywords, pointer, "oneOf"))
		return verdicts[pointer]
	}
	return every(p.entries)
}

// isClosed reports whether a subschema's own keywords rule out a token that it does not declare.
func isClosed(keywords map[string]any, token string) bool {
	types := typeNames(keywords["type"])
	mayBe := func(name string) bool { return types == nil || slices.Contains(types, name) }
	if mayBe("array") && isIndex(token) {
		return false
	}
	return !mayBe("object") || keywords["additionalProperties"] == false || keywords["unevaluatedProperties"] == false
}

func (p Place) keywords(pointer string) map[string]any {
	value, _ := jsonvalue.At(p.schema, pointer)
	keywords, _ := value.(map[string]any)
	return keywords
}

func isIndex(token string) bool {
	return token == Any || token != "" && strings.Trim(token, "0123456789") == ""
}

func typeNames(value any) []string {
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	var names []string
	for _, item := range list {
		if name, ok := item.(string); ok {
			names = append(names, name)
		}
	}
	return names
}

// listed returns the subschemas of keywords that hold one or a list, less a lone false.
func listed(keywords map[string]any, pointer string, names ...string) []string {
	var pointers []string
	for _, name := range names {
		value := keywords[name]
		if list, isList := value.([]any); isList {
			for i := range list {
				pointers = append(pointers, pointer+"/"+name+"/"+strconv.Itoa(i))
			}
		} else if value != nil && value != false {
			pointers = append(pointers, pointer+"/"+name)
		}
	}
	return pointers
}

// named returns the subschemas of keywords that hold a map of them.
func named(keywords map[string]any, pointer string, names ...string) []string {
	var pointers []string
	for _, name := range names {
		members, _ := keywords[name].(map[string]any)
		for key := range members {
			pointers = append(pointers, jsonvalue.Child(pointer+"/"+name, key))
		}
	}
	return pointers
}
