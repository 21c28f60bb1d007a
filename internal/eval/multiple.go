package eval

import (
	"slices"
	"strings"
)

// asLabelList reads the truth of a task that takes several labels. A table has it as a JSON list, as one label, as
// labels with commas or semicolons between them, or as an empty cell.
func asLabelList(truth any, labels []string) any {
	cell, isText := truth.(string)
	if !isText {
		return truth
	}
	if slices.Contains(labels, strings.TrimSpace(cell)) {
		return []any{strings.TrimSpace(cell)}
	}
	list := []any{}
	for label := range strings.FieldsFuncSeq(cell, func(r rune) bool { return r == ',' || r == ';' }) {
		label = strings.TrimSpace(label)
		if label != "" {
			list = append(list, label)
		}
	}
	return list
}
