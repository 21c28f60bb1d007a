package eval

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/emend/emend/internal/schemawalk"
	"github.com/emend/emend/internal/stats"
)

// Label is how a task did on one of its labels, or on one choice of an enum at Path.
type Label struct {
	Path  string `json:"path,omitzero"`
	Label string `json:"label"`

	// The label is the truth in some Cases, and was Given in some. Correct counts those that are both.
	Cases   int `json:"cases"`
	Given   int `json:"given"`
	Correct int `json:"correct"`

	// PrecisionPercent is Correct over Given, and RecallPercent is Correct over Cases.
	PrecisionPercent float64 `json:"precision_percent"`
	RecallPercent    float64 `json:"recall_percent"`
}

// labelCounts keeps the figures of each label.
type labelCounts struct {
	exact bool

	// wholeIsLabels says that the task has labels, and no schema.
	wholeIsLabels bool
	sets          sets
	byField       map[string]bool
	labels        map[labelKey]*Label
}

type labelKey struct{ field, name string }

// add counts the labels of a marked part. A list of them is counted as a whole, and its items are left out.
func (l *labelCounts) add(m mark) {
	if !l.holdsLabels(m.field) || strings.HasSuffix(m.field, "/*") {
		return
	}
	wanted := l.labelsIn(m.field, m.want)
	for label := range wanted {
		label.Cases++
	}
	for label := range l.labelsIn(m.field, m.got) {
		label.Given++
		if wanted[label] {
			label.Correct++
		}
	}
}

func (l *labelCounts) holdsLabels(field string) bool {
	holds, known := l.byField[field]
	if !known {
		place := l.sets.place(field)
		holds = l.wholeIsLabels || place.Values("enum") != nil || place.Step(schemawalk.Any).Values("enum") != nil
		l.byField[field] = holds
	}
	return holds
}

func (l *labelCounts) labelsIn(field string, value any) map[*Label]bool {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	found := map[*Label]bool{}
	for _, item := range items {
		name, isText := item.(string)
		if !isText || blank(name) {
			continue
		}
		key := labelKey{field, name}
		if !l.exact {
			key.name = strings.ToLower(tidy(name))
		}
		if l.labels[key] == nil {
			l.labels[key] = &Label{Path: field, Label: name}
		}
		found[l.labels[key]] = true
	}
	return found
}

func (l *labelCounts) report() (list []Label) {
	for label := range maps.Values(l.labels) {
		label.PrecisionPercent = stats.Percent(label.Correct, label.Given)
		label.RecallPercent = stats.Percent(label.Correct, label.Cases)
		list = append(list, *label)
	}
	slices.SortFunc(list, func(a, b Label) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Label, b.Label))
	})
	return list
}
