// Package selector picks values of a reply by paths such as /lines/*/amount.
package selector

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/internal/schemawalk"
)

// A Selector picks values of a reply, with all that is inside them. The zero value picks the whole reply.
type Selector struct {
	steps []string // escaped, as in a JSON Pointer
}

// Parse reads a path, and refuses one that schema does not provide for. Plain text has a nil schema.
func Parse(path string, schema json.RawMessage) (Selector, error) {
	if path == "" || path == "/" {
		return Selector{}, nil
	}
	if !jsontext.Pointer(path).IsValid() {
		return Selector{}, fmt.Errorf("%.80q must be a JSON Pointer, such as /lines/*/description", path)
	}
	if schema == nil {
		return Selector{}, fmt.Errorf("a reply of plain text has no %.80s; / is the whole reply", path)
	}
	steps := strings.Split(path[1:], "/")
	if len(steps) > jsonvalue.MaxDepth {
		return Selector{}, fmt.Errorf("the path is more than %d levels deep", jsonvalue.MaxDepth)
	}
	_, tree, err := jsonvalue.Parse(string(schema))
	if err != nil {
		return Selector{}, err
	}
	gap := schemawalk.Root(tree).FindGap(jsonvalue.Tokens(path))
	switch {
	case gap == nil:
		return Selector{steps}, nil
	case gap.InList():
		return Selector{}, fmt.Errorf("%.80s matches nothing: %s; * stands for the items of a list", path, gap)
	}
	return Selector{}, fmt.Errorf("%.80s matches nothing: %s", path, gap)
}

// HasIndex reports whether the path may name an item of a list by its number.
func (s Selector) HasIndex() bool {
	return slices.ContainsFunc(s.steps, func(step string) bool { return strings.Trim(step, "0123456789") == "" })
}

// Covers reports whether the value at pointer is picked, and whether by its own name.
func (s Selector) Covers(pointer string) (picked, named bool) {
	for _, want := range s.steps {
		if pointer == "" {
			return false, false
		}
		if want == schemawalk.Any {
			want, _, _ = strings.Cut(pointer[1:], "/")
		}
		rest, ok := strings.CutPrefix(pointer[1:], want)
		if !ok || rest != "" && rest[0] != '/' {
			return false, false
		}
		pointer = rest
	}
	return true, pointer == ""
}
