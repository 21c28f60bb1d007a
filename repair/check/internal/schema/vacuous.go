package schema

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/emend/emend/internal/jsonvalue"
)

const propertiesExample = `{"type": "object", "properties": {"vendor": {"type": "string"}}}`

// vacuous explains a schema that was meant to check a value and checks nothing.
// An empty schema is taken to mean what it says.
func (d *document) vacuous() error {
	if len(d.parts) == 0 {
		return nil
	}
	if err := d.shorthandItems(); err != nil {
		return err
	}
	root := d.parts[0]
	constrains := d.constrains(root)
	hasNotes := false
	for _, name := range slices.Sorted(maps.Keys(root.keywords)) {
		value := root.keywords[name]
		_, isObject := value.(map[string]any)
		why := d.whyIgnored(root, name)
		namesType := name != "type" && isTypeName(value)
		switch {
		case namesType && !root.has("properties") && (why != "" || !constrains):
			return fmt.Errorf("it checks no key, as %s is taken for a keyword; declare keys as in %s",
				jsonvalue.Brief(name), propertiesExample)
		case why != "" && !constrains && (isObject || !root.has("type")):
			return fmt.Errorf("it checks nothing, as %s is ignored: %s", jsonvalue.Brief(name), why)
		}
		hasNotes = hasNotes || !strings.HasPrefix(name, "$")
	}
	switch {
	case constrains || root.has("type"):
		return nil
	case root.has("$defs") || root.has("definitions"):
		return errors.New(`it checks nothing, as it only has definitions; name one with "$ref"`)
	case hasNotes:
		return fmt.Errorf("it checks nothing, as it only has notes; write a schema such as %s, or {} to take any JSON",
			propertiesExample)
	}
	return nil
}

// shorthandItems finds a list whose items are only keys with their types, as in items: {vendor: string}.
// Under a key the same slip is only a warning, since schemas in real use have it.
func (d *document) shorthandItems() error {
	for _, p := range d.parts {
		if !strings.HasSuffix(p.pointer, "/items") {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(p.keywords)) {
			_, isKeyword := keywords[name]
			if !isKeyword && isTypeName(p.keywords[name]) && d.whyIgnored(p, name) != "" && !d.constrains(p) {
				return fmt.Errorf("it checks no key at %s, as %s is taken for a keyword; declare keys as in %s",
					place(p.pointer), jsonvalue.Brief(name), propertiesExample)
			}
		}
	}
	return nil
}

// constrains reports whether p asks more of a value than to be an object or an array.
func (d *document) constrains(p part) bool {
	for name, value := range p.keywords {
		_, isKeyword := keywords[name]
		switch {
		case !isKeyword, name == "$defs", name == "definitions":
		case name == "type" && (value == "object" || value == "array"):
		case d.whyIgnored(p, name) == "":
			return true
		}
	}
	return false
}

func isTypeName(value any) bool { return kindsNamed([]any{value}) != 0 }
