package split

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/internal/schemawalk"
	"github.com/emend/emend/repair/internal/loss"
)

// placeholders are what models write for a value that they have not seen.
var placeholders = []string{
	"", "n/a", "null", "none", "unknown", "unspecified", "not applicable", "not available", "not found",
	"not given", "not mentioned", "not present", "not provided", "not specified", "not stated",
}

func isPlaceholder(text string) bool {
	bare := strings.ToLower(strings.Trim(text, " \t\n.-–—…?()[]"))
	bare = strings.TrimSuffix(strings.ReplaceAll(bare, "_", " "), " in this part")
	return slices.Contains(placeholders, bare) || loss.IsPlaceholder(text)
}

func isZero(number string) bool { return strings.Trim(number, "-0.") == "" }

// A weight orders what parts say of one place. The heaviest values count, and the rest are passed over.
type weight int

const (
	// hollow is an object or a list with nothing in it but blanks.
	hollow weight = iota
	null

	// silent is what a part says that has seen nothing: a placeholder, a zero that it does not have, or a bare no.
	silent
	stated

	// quoted is a yes or a no with the words that it rests on. A no without them may come from not seeing the clause.
	quoted
)

func (n *node) weight() weight {
	switch {
	case n.quote.Len() > 0:
		return quoted
	case !n.isScalar() && n.isBlank():
		return hollow
	case n.kind == jsontext.KindNull:
		return null
	case n.isBlank():
		return silent
	}
	return stated
}

func (n *node) isBlank() bool {
	if n.isScalar() {
		return n.kind == jsontext.KindNull || n.unstated || n.kind == jsontext.KindString && isPlaceholder(n.text)
	}
	return !slices.ContainsFunc(n.children, func(child *node) bool { return !child.isBlank() })
}

// WithoutPlaceholders returns a part's value without the keys that hold only a placeholder, such as "N/A", unless the
// part's text or the schema's enum has it. The items of a list stay whole, unless none has anything else.
// Schema is decoded JSON.
func WithoutPlaceholders(value json.RawMessage, text string, schema any) json.RawMessage {
	root := parse(value, 0)
	root.dropPlaceholders(text, schemawalk.Root(schema))
	return root.appendJSON(nil)
}

// dropPlaceholders reports whether the value is itself one to drop.
func (n *node) dropPlaceholders(text string, place schemawalk.Place) bool {
	switch {
	case n.isObject():
		n.children = slices.DeleteFunc(n.children, func(member *node) bool {
			return member.dropPlaceholders(text, place.Step(member.key))
		})
	case n.isList():
		isReal := func(leaf *node) bool { return !leaf.isMadeUp(text, place.Step(schemawalk.Any)) }
		if n.isBlank() && !slices.ContainsFunc(n.leaves(), isReal) {
			n.children = nil
		}
	}
	return n.isMadeUp(text, place)
}

func (n *node) isMadeUp(text string, place schemawalk.Place) bool {
	if n.kind != jsontext.KindString || !isPlaceholder(n.text) {
		return false
	}
	for _, enum := range place.Values("enum") {
		if members, _ := enum.([]any); slices.Contains(members, any(n.text)) {
			return false
		}
	}
	return !strings.ContainsFunc(n.text, isWordRune) || !strings.Contains(text, n.text)
}

// maxFillDepth ends the filling of a schema that requires itself.
const maxFillDepth = 16

// fill adds the required keys that no part has, if their schema has a way to say that there is nothing.
func (n *node) fill(place schemawalk.Place, depth int) {
	if n.isScalar() || depth > maxFillDepth {
		return
	}
	if n.isList() {
		items := place.Step(schemawalk.Any)
		for _, item := range n.children {
			item.fill(items, depth+1)
		}
		return
	}
	if required := place.Values("required"); len(required) == 1 { // of several, some may not apply
		keys, _ := required[0].([]any)
		for _, key := range keys {
			if name, _ := key.(string); n.member(name) == nil {
				n.addNothing(name, place.Step(name).Types())
			}
		}
	}
	for _, member := range n.children {
		if !member.isScalar() {
			member.fill(place.Step(member.key), depth+1)
		}
	}
}

func (n *node) addNothing(key string, types []string) {
	nothing := node{key: key}
	switch {
	case slices.Contains(types, "null"):
		nothing.makeNull()
	case slices.Equal(types, []string{"boolean"}):
		nothing.kind = jsontext.KindFalse
		nothing.text = "false"
	case slices.Equal(types, []string{"array"}):
		nothing.kind = jsontext.KindBeginArray
	case slices.Equal(types, []string{"object"}):
		nothing.kind = jsontext.KindBeginObject
	default:
		return
	}
	n.children = append(n.children, &nothing)
}
