package jsonvalue

import (
	"net/url"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// RefPointer returns the JSON Pointer in a $ref such as "#/$defs/Line" or "#".
// It reports false for a reference to an anchor or a URL.
func RefPointer(ref string) (string, bool) {
	fragment, isLocal := strings.CutPrefix(ref, "#")
	pointer, err := url.PathUnescape(fragment)
	if !isLocal || err != nil || !jsontext.Pointer(pointer).IsValid() {
		return "", false
	}
	return pointer, true
}

// ResolveRef follows the $ref of the subschema that the pointer from names in
// schema, and returns the pointer of its target. It reports false if there is
// no $ref, if [RefPointer] cannot read it, or if its target does not exist.
func ResolveRef(schema any, from string) (string, bool) {
	value, _ := At(schema, from+"/$ref")
	ref, _ := value.(string)
	pointer, ok := RefPointer(ref)
	if !ok {
		return "", false
	}
	target := resourceOf(schema, from) + pointer
	if _, exists := At(schema, target); !exists {
		return "", false
	}
	return target, true
}

// resourceOf returns the pointer of the nearest subschema with an $id, at or
// above the one that from names. References inside it are relative to it.
func resourceOf(schema any, from string) string {
	resource, here := "", ""
	for token := range jsontext.Pointer(from).Tokens() {
		schema, _ = step(schema, token)
		here = Child(here, token)
		keywords, _ := schema.(map[string]any)
		id, _ := keywords["$id"].(string)
		if id != "" && !strings.HasPrefix(id, "#") {
			resource = here
		}
	}
	return resource
}
