package repair

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/internal/jsonvalue"
)

// dropped finds lists that a repair has shortened by items that had no
// problem. Deleting a line is the easiest way to make a total add up.
func dropped(before *Candidate, after any) []Problem {
	if before == nil {
		return nil
	}
	_, data, err := jsonvalue.Parse(string(before.JSON))
	if err != nil {
		return nil
	}
	d := dropSearch{known: before.Problems, moved: longestNewList(data, after)}
	d.walk("", data, after)
	return d.found
}

type dropSearch struct {
	known, found []Problem

	// moved is the length up to which a list that is gone may have been given another key.
	moved int
}

// longestNewList measures the lists that after has under keys where before had none.
func longestNewList(before, after any) (longest int) {
	switch a := after.(type) {
	case []any:
		b, wasList := before.([]any)
		if !wasList {
			return len(a)
		}
		for i := range min(len(a), len(b)) {
			longest = max(longest, longestNewList(b[i], a[i]))
		}
	case map[string]any:
		b, _ := before.(map[string]any)
		for key, v := range a {
			longest = max(longest, longestNewList(b[key], v))
		}
	}
	return longest
}

func (d *dropSearch) walk(path string, before, after any) {
	// Where the schema refused the value itself (its type, its length, its very
	// key), the repair was asked to reshape it.
	if slices.ContainsFunc(d.known, func(p Problem) bool { return p.Path == path && p.Check == CheckSchema }) {
		return
	}
	switch b := before.(type) {
	case map[string]any:
		a, _ := after.(map[string]any)
		for key, v := range b {
			d.child(jsonvalue.Child(path, key), v, a[key])
		}
	case []any:
		switch a, isList := after.([]any); {
		case !isList && len(b) <= d.moved:
		case len(a) < len(b):
			d.shortened(path, b, a)
		default:
			d.edited(path, b, a)
		}
	}
}

func (d *dropSearch) child(path string, before, after any) {
	switch before.(type) {
	case map[string]any, []any:
		d.walk(path, before, after)
	}
}

// edited looks inside the items that have changed, pairing old with new in
// order. Where the list has grown, a new item with other keys is passed over.
func (d *dropSearch) edited(path string, before, after []any) {
	gone, added := unmatched(before, after), unmatched(after, before)
	for n, i := range gone {
		for len(added) > len(gone)-n && !sameKeys(before[i], after[added[0]]) {
			added = added[1:]
		}
		d.child(path+"/"+strconv.Itoa(i), before[i], after[added[0]])
		added = added[1:]
	}
}

func sameKeys(a, b any) bool {
	x, _ := a.(map[string]any)
	y, _ := b.(map[string]any)
	return maps.EqualFunc(x, y, func(_, _ any) bool { return true })
}

// unmatched returns the indexes of the items that others has no copy of.
func unmatched(items, others []any) (indexes []int) {
	copies := make(map[string]int, len(others))
	for _, item := range others {
		copies[itemKey(item)]++
	}
	for i, item := range items {
		key := itemKey(item)
		if copies[key]--; copies[key] < 0 {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func (d *dropSearch) shortened(path string, before, after []any) {
	var sound []any
	for i, item := range before {
		at := path + "/" + strconv.Itoa(i)
		if !slices.ContainsFunc(d.known, func(p Problem) bool { return within(p.Path, at) }) {
			sound = append(sound, item)
		}
	}
	missing := unmatched(sound, after)
	if len(missing) > 0 {
		d.found = append(d.found, Problem{Path: path, Check: CheckDropped, Message: fmt.Sprintf(
			"the list went from %d items to %d; keep those that had no problem, such as %s", len(before), len(after), jsonvalue.Brief(sound[missing[0]]))})
	}
}

// itemKey is the same for items that differ only in key order or in how numbers are spelt.
func itemKey(item any) string {
	b, _ := json.Marshal(item)
	key := jsontext.Value(b)
	_ = key.Canonicalize(jsontext.CanonicalizeRawInts(false)) // it is valid JSON
	return string(key)
}
