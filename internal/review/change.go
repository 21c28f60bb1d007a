package review

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair"
)

// Change is how a job that was done anew differs from before.
type Change struct {
	ID string `json:"id"`

	// Was and Status are the outcome's before and now, and Reason is that of a fallback now.
	Was    repair.Status `json:"was"`
	Status repair.Status `json:"status"`
	Reason repair.Reason `json:"reason,omitzero"`

	// Fields are the places where the value, or a fallback's candidate, differs.
	Fields []FieldChange `json:"fields"`
}

// FieldChange is one place in a value. Before or After is nil where that value has no such place.
type FieldChange struct {
	Path   string          `json:"path"`
	Before json.RawMessage `json:"before,omitzero"`
	After  json.RawMessage `json:"after,omitzero"`
}

// Field is the path with * for each position in a list.
func (f FieldChange) Field() string { return field(f.Path) }

// changeOf compares outcomes. A result that took more or fewer attempts to the same value does not differ.
func changeOf(was repair.Status, value json.RawMessage, now *wire.Outcome) (_ Change, differs bool) {
	c := Change{ID: now.ID, Was: was, Status: now.Status, Reason: now.Reason}
	c.Fields = appendChanges(nil, "", parse(value), parse(now.ValueOrCandidate()))
	return c, len(c.Fields) > 0 || wire.KindOf(was) != wire.KindOf(now.Status)
}

func parse(value json.RawMessage) any {
	_, data, err := jsonvalue.Parse(string(value))
	if err != nil {
		return jsonvalue.Absent{}
	}
	return data
}

func appendChanges(changes []FieldChange, path string, before, after any) []FieldChange {
	if jsonvalue.Equal(before, after) {
		return changes
	}
	keys := commonSteps(before, after)
	if keys == nil {
		return append(changes, FieldChange{Path: path, Before: encode(before), After: encode(after)})
	}
	for _, key := range keys {
		step := jsonvalue.Child("", key)
		changes = appendChanges(changes, path+step, jsonvalue.Part(before, step), jsonvalue.Part(after, step))
	}
	return changes
}

// commonSteps returns the keys of two objects or the positions of two lists, and nil for any other pair.
func commonSteps(before, after any) (keys []string) {
	switch before := before.(type) {
	case map[string]any:
		if after, ok := after.(map[string]any); ok {
			keys = slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
			slices.Sort(keys)
		}
	case []any:
		if after, ok := after.([]any); ok {
			for i := range max(len(before), len(after)) {
				keys = append(keys, strconv.Itoa(i))
			}
		}
	}
	return slices.Compact(keys)
}

func encode(value any) json.RawMessage {
	if _, none := value.(jsonvalue.Absent); none {
		return nil
	}
	data, _ := json.Marshal(value) // it was read from JSON
	return data
}
