package check

import (
	"encoding/json"

	"github.com/emend/emend/repair/check/internal/ground"
	"github.com/emend/emend/repair/check/internal/selector"
)

// Grounded is a list of [Selector], and a check that the strings and numbers
// which they pick occur in the input.
type Grounded = ground.Paths

// A Selector picks values of a reply, with all that is inside them. The zero value picks the whole reply.
type Selector = selector.Selector

// Select reads a JSON Pointer in which * stands for every item or key, and ""
// or "/" for the whole reply. It refuses a path that the reply's schema does
// not provide for, as a misspelt one would check nothing. Plain text has a nil schema.
func Select(path string, schema json.RawMessage) (Selector, error) {
	return selector.Parse(path, schema)
}
