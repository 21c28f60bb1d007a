package split

import (
	"encoding/json"
	"slices"
)

var (
	// wholeKeywords can be met by a whole value and yet fail on a part of it.
	wholeKeywords = []string{
		"required", "minProperties", "dependentRequired", "dependentSchemas", "dependencies", "minItems",
		"contains", "minContains", "maxContains", "if", "then", "else", "not", "unevaluatedProperties",
		"maxProperties", "propertyNames", // by its quotes
	}

	// The keywords that hold a subschema or a list of them, and those that hold subschemas by name.
	subschemaKeywords = []string{
		"items", "prefixItems", "additionalItems", "additionalProperties", "unevaluatedItems",
		"allOf", "anyOf", "oneOf",
	}
	namingKeywords = []string{"properties", "patternProperties", "$defs", "definitions"}
)

// Optional returns a JSON Schema that a part of a value fits: every key is optional, and no list is too short.
func Optional(schema json.RawMessage) json.RawMessage {
	root := parse(schema, 0)
	root.relax()
	return root.appendJSON(nil)
}

func (n *node) relax() {
	if n.isList() {
		n.relaxChildren()
		return
	}
	n.children = slices.DeleteFunc(n.children, func(keyword *node) bool {
		return slices.Contains(wholeKeywords, keyword.key)
	})
	for _, keyword := range n.children {
		if slices.Contains(subschemaKeywords, keyword.key) {
			keyword.relax()
		} else if slices.Contains(namingKeywords, keyword.key) {
			keyword.relaxChildren()
		}
	}
	// Without their required keys, several of the choices may fit.
	if choices := n.member("oneOf"); choices != nil && n.member("anyOf") == nil {
		choices.key = "anyOf"
	}
}

func (n *node) relaxChildren() {
	for _, subschema := range n.children {
		subschema.relax()
	}
}
