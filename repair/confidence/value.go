package confidence

import (
	"iter"
	"maps"
	"slices"
	"strconv"

	"github.com/emend/emend/internal/jsonvalue"
)

// members yields what an object or a list holds, by key or index.
func members(value any) iter.Seq2[string, any] {
	if object, ok := value.(map[string]any); ok {
		return maps.All(object)
	}
	list, _ := value.([]any)
	return func(yield func(string, any) bool) {
		for i, item := range list {
			if !yield(strconv.Itoa(i), item) {
				return
			}
		}
	}
}

// isField reports whether a value has no parts: it is a scalar, or empty.
func isField(value any) bool {
	for range members(value) {
		return false
	}
	return true
}

// sameShape compares scalars by value, objects by their keys, and lists by their length.
func sameShape(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, func(any, any) bool { return true })
	case []any:
		b, ok := b.([]any)
		return ok && len(a) == len(b)
	}
	return jsonvalue.Equal(a, b)
}

// agrees reports whether a value is the reviewed one, or is a list that lacks none of its items.
func agrees(value, reviewed any) bool {
	list, isList := value.([]any)
	wanted, wantsList := reviewed.([]any)
	if !isList || !wantsList {
		return jsonvalue.Equal(value, reviewed)
	}
	return !slices.ContainsFunc(wanted, func(item any) bool { return !hasItem(list, item) })
}

func hasItem(list []any, item any) bool {
	return slices.ContainsFunc(list, func(other any) bool { return jsonvalue.Equal(item, other) })
}
