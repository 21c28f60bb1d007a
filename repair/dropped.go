package repair

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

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
	d := dropSearch{known: before.Problems}
	d.walk("", data, after)
	return d.found
}

type dropSearch struct{ known, found []Problem }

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
		a, _ := after.([]any)
		if len(a) < len(b) {
			d.shortened(path, b, a)
			return
		}
		if len(a) == len(b) {
			for i := range b {
				d.child(path+"/"+strconv.Itoa(i), b[i], a[i])
			}
		}
	}
}

func (d *dropSearch) child(path string, before, after any) {
	switch before.(type) {
	case map[string]any, []any:
		d.walk(path, before, after)
	}
}

func (d *dropSearch) shortened(path string, before, after []any) {
	kept := make(map[string]int, len(after))
	for _, item := range after {
		kept[itemKey(item)]++
	}
	var missing []any
	for i, item := range before {
		at := path + "/" + strconv.Itoa(i)
		if slices.ContainsFunc(d.known, func(p Problem) bool { return within(p.Path, at) }) {
			continue
		}
		key := itemKey(item)
		if kept[key]--; kept[key] < 0 {
			missing = append(missing, item)
		}
	}
	if len(missing) > 0 {
		d.found = append(d.found, Problem{Path: path, Check: CheckDropped, Message: fmt.Sprintf(
			"the list went from %d items to %d; keep those that had no problem, such as %s", len(before), len(after), jsonvalue.Brief(missing[0]))})
	}
}

// itemKey is the same for items that differ only in key order.
func itemKey(item any) string {
	b, _ := json.Marshal(item)
	return string(b)
}
