package jobfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/internal/jsonvalue"
)

// explosion is a list in the value that gets a row for each of its items.
type explosion struct {
	// pointer and tokens lead to the list.
	pointer string
	tokens  []string

	// fields names the parts of an item that get columns of their own.
	fields []string
}

// newExplosion returns nil for an empty pointer. It refuses one at which the schema has no list.
func newExplosion(pointer string, shape Shape) (*explosion, error) {
	if pointer == "" {
		return nil, nil
	}
	if !jsontext.Pointer(pointer).IsValid() {
		return nil, fmt.Errorf("--explode is a JSON Pointer, such as /lines, and not %.80q", pointer)
	}
	e := &explosion{pointer: strings.TrimSuffix(strings.TrimSuffix(pointer, "/*"), "/")}
	e.tokens = jsonvalue.Tokens(e.pointer)
	for i, token := range e.tokens {
		if token == "*" {
			return nil, fmt.Errorf("--explode takes one list, and %.80q is in each item of another", pointer)
		}
		outer := shape.at(e.tokens[:i])
		keys := outer.properties()
		if keys != nil && !slices.Contains(keys, token) {
			return nil, fmt.Errorf("--explode %.80s: the schema has no %.80q there, but %.200s",
				pointer, token, strings.Join(keys, ", "))
		}
		if !outer.allows(kindHolding(token)) {
			return nil, fmt.Errorf("--explode %.80s: the value has no such part; / stands for the whole of it", pointer)
		}
	}
	if !shape.at(e.tokens).allows("array") {
		return nil, fmt.Errorf("--explode %.80s: the task's value has no list there", pointer)
	}
	e.fields = shape.at(slices.Concat(e.tokens, []string{"0"})).properties()
	return e, nil
}

// column names the list, or a field of its items, as in "value.lines.amount".
func (e *explosion) column(prefix string, field ...string) string {
	return strings.Join(slices.Concat([]string{prefix}, e.tokens, field), ".")
}

// split returns a value's items, and the rest of it. What is there in place of a list is the one item.
func (e *explosion) split(value []byte) (items []jsontext.Value, rest []byte) {
	list, rest := cutOut(value, e.tokens)
	switch jsontext.Value(list).Kind() {
	case jsontext.KindInvalid, jsontext.KindNull:
		return nil, rest
	case jsontext.KindBeginArray:
		return elements(list), rest
	}
	return []jsontext.Value{list}, rest
}
