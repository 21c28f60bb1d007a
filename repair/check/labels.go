package check

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/rescue"
)

// shortList is the size, in bytes, up to which a list of labels is cheap enough to give twice.
const shortList = 200

// Label is one of the answers that a task allows. Its description, if any, tells the model when it applies.
type Label struct{ Name, Description string }

// Labels is [OneOf] for labels without descriptions.
func Labels(names []string, aliases map[string]string) (repair.Output, error) {
	labels := make([]Label, len(names))
	for i, name := range names {
		labels[i].Name = name
	}
	return OneOf(labels, aliases)
}

// OneOf is the output of a task whose value is one of labels. Aliases maps
// other words that a model may use to the labels they mean.
func OneOf(labels []Label, aliases map[string]string) (repair.Output, error) {
	set, err := newLabelSet(labels, aliases)
	if err != nil {
		return nil, err
	}
	return oneLabel{set}, nil
}

// AnyOf is the output of a task whose value is a list of labels: in their own order, each once, and maybe none.
func AnyOf(labels []Label, aliases map[string]string) (repair.Output, error) {
	set, err := newLabelSet(labels, aliases)
	if err != nil {
		return nil, err
	}
	return manyLabels{set}, nil
}

// labelSet is a task's labels, and the ways to spell them.
type labelSet struct {
	labels         []Label
	places         map[string]int
	names, aliases rescue.Names

	// enum is the JSON Schema of one label, and expected words it for a problem.
	enum     json.RawMessage
	expected string
}

func newLabelSet(labels []Label, aliases map[string]string) (*labelSet, error) {
	if len(labels) == 0 {
		return nil, errors.New("labels: the list is empty")
	}
	s := &labelSet{labels: slices.Clone(labels), places: map[string]int{}}
	names := make([]string, len(labels))
	for i, label := range labels {
		name := label.Name
		switch {
		case name == "" || name != strings.TrimSpace(name):
			return nil, fmt.Errorf("labels: %q is empty or has white space at an end", name)
		case s.has(name):
			return nil, fmt.Errorf("labels: %q is listed twice", name)
		}
		names[i] = name
		s.places[name] = i
		s.names.Add(name, name)
	}
	for _, alias := range slices.Sorted(maps.Keys(aliases)) {
		if err := s.addAlias(alias, aliases[alias]); err != nil {
			return nil, fmt.Errorf("aliases: %q %w", alias, err)
		}
	}
	for _, name := range names {
		// Models leave out a label's closing punctuation.
		if bare := strings.TrimRight(name, "?!."); bare != "" && !s.fits(bare) {
			s.aliases.Add(bare, name)
		}
	}
	s.enum = fmt.Appendf(nil, `{"type":"string","enum":%s}`, listValue(names).JSON)
	s.expected = expectation(labels)
	return s, nil
}

func (s *labelSet) addAlias(alias, label string) error {
	switch {
	case strings.TrimSpace(alias) == "":
		return errors.New("is empty")
	case !s.has(label):
		return fmt.Errorf("stands for %q, which is not a label", label)
	}
	if other, taken := s.names.Find(alias); taken && other != label {
		return fmt.Errorf("is a spelling of the label %q", other)
	}
	s.aliases.Add(alias, label)
	return nil
}

func (s *labelSet) has(name string) bool {
	_, ok := s.places[name]
	return ok
}

// find returns the label that text spells or is an alias of, and the fix that this takes.
func (s *labelSet) find(text string) (label, fix string, ok bool) {
	if label, ok := s.names.Find(text); ok {
		return label, rescue.FixLabelCase, true
	}
	label, ok = s.aliases.Find(text)
	return label, rescue.FixLabelAlias, ok
}

func (s *labelSet) fits(text string) bool {
	_, _, ok := s.find(text)
	return ok
}

// List implements [repair.Choice].
func (s *labelSet) List(names []string) string {
	var labels []Label
	for _, name := range names {
		if place, ok := s.places[name]; ok && !slices.Contains(labels, s.labels[place]) {
			labels = append(labels, s.labels[place])
		}
	}
	return listLabels(labels)
}

// SpareList implements [repair.Choice].
func (s *labelSet) SpareList() string {
	list := listLabels(s.labels)
	if len(list) <= shortList || hasDescriptions(s.labels) {
		return ""
	}
	return list
}

func hasDescriptions(labels []Label) bool {
	return slices.ContainsFunc(labels, func(l Label) bool { return l.Description != "" })
}

// listLabels words labels to follow a colon: on the same line, or on a line each if any has a description.
func listLabels(labels []Label) string {
	if len(labels) == 0 {
		return ""
	}
	names := shownNames(labels)
	if !hasDescriptions(labels) {
		return " " + strings.Join(names, ", ")
	}
	var b strings.Builder
	for i, label := range labels {
		b.WriteString("\n- " + names[i])
		if words := strings.Fields(label.Description); len(words) > 0 {
			b.WriteString(": " + strings.Join(words, " "))
		}
	}
	return b.String()
}

// shownNames quotes all the names if the end of any would be unclear in a list.
func shownNames(labels []Label) []string {
	needQuotes := slices.ContainsFunc(labels, func(l Label) bool {
		return strings.ContainsAny(l.Name, ",\n") || strings.Contains(l.Name, ": ")
	})
	names := make([]string, len(labels))
	for i, label := range labels {
		names[i] = label.Name
		if needQuotes {
			names[i] = string(textValue(label.Name).JSON)
		}
	}
	return names
}

// expectation does not repeat a long list, which the prompt has already.
func expectation(labels []Label) string {
	list := strings.Join(shownNames(labels), ", ")
	if len(list) > shortList {
		list = "the listed labels"
	}
	return "exactly one of " + list
}

// inOrder returns names in the order of the set, each once.
func (s *labelSet) inOrder(names []string) []string {
	slices.SortFunc(names, func(a, b string) int { return cmp.Compare(s.places[a], s.places[b]) })
	return slices.Compact(names)
}
