package eval

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/internal/schemawalk"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/task"
)

// Options say how a value is held against its truth. The zero value is ready to use.
type Options struct {
	// Exact has case, white space and type count.
	Exact bool

	// Field is a JSON Pointer to the part of the value that the truth is about. Empty
	// means the whole, or for a truth that is a label the one field that it can be.
	Field string

	// Column is the name of the truth's column, which may be that field's too.
	Column string
}

// target is a truth, and the place in the value that it is about.
type target struct {
	path  string
	truth any
}

// Scorer keeps the score of one task.
type Scorer struct {
	task    *task.Task
	exact   bool
	sets    sets
	cases   []Case
	targets []target
	score   Score
	fields  map[string]*Field
	labels  labelCounts
	answers answers
}

// NewScorer refuses cases whose truth cannot be held against the task's values.
func NewScorer(t *task.Task, cases []Case, o Options) (*Scorer, error) {
	_, schema, _ := jsonvalue.Parse(string(t.Output.Schema())) // a task for one label or a pattern has none
	s := &Scorer{
		task:   t,
		exact:  o.Exact,
		sets:   sets{root: schemawalk.Root(schema), byField: map[string]bool{}},
		cases:  cases,
		fields: map[string]*Field{},
		score:  Score{Task: t.Name, Version: t.Version, Statuses: map[repair.Status]int{}},
	}
	s.labels = labelCounts{
		exact: o.Exact, wholeIsLabels: len(t.Definition.Labels) > 0, sets: s.sets,
		byField: map[string]bool{}, labels: map[labelKey]*Label{},
	}
	properties, _ := jsonvalue.Part(schema, "/properties").(map[string]any)
	wantsObject := properties != nil || jsonvalue.Part(schema, "/type") == "object"
	wantsText := schema == nil || jsonvalue.Part(schema, "/type") == "string"
	labelPath := cmp.Or(o.Field, labelField(properties, o.Column))
	for _, c := range cases {
		at := target{path: o.Field, truth: c.Truth}
		if !wantsText {
			at.truth = unfold(c.Truth)
		}
		if t.Definition.Multiple {
			at.truth = asLabelList(at.truth, t.Definition.Labels.Names())
		}
		if _, isObject := at.truth.(map[string]any); wantsObject && !isObject {
			if labelPath == "" {
				return nil, fmt.Errorf("%s: task %s gives an object and the truth is not one: "+
					"say which field it is about, as in --field /label", c.Place, t.Name)
			}
			at.path = labelPath
		}
		if len(s.mark(at, jsonvalue.Absent{})) == 0 {
			return nil, fmt.Errorf("%s: the truth is empty, so any value would be right", c.Place)
		}
		s.targets = append(s.targets, at)
	}
	return s, nil
}

// labelField is the field with the column's name, or else the only field, or else the only enum.
func labelField(properties map[string]any, column string) string {
	names := slices.Collect(maps.Keys(properties))
	if _, ok := properties[column]; ok {
		names = []string{column}
	} else if len(names) > 1 {
		lacksEnum := func(name string) bool { return jsonvalue.Part(properties[name], "/enum") == jsonvalue.Absent{} }
		names = slices.DeleteFunc(names, lacksEnum)
	}
	if len(names) != 1 {
		return ""
	}
	return jsonvalue.Child("", names[0])
}

// unfold reads an object or a list that is written in a string, as it must be in a table.
func unfold(truth any) any {
	if text, _ := truth.(string); strings.ContainsAny(text, "{[") {
		if _, data, err := jsonvalue.Parse(text); err == nil {
			return data
		}
	}
	return truth
}

func (s *Scorer) mark(at target, value any) []mark {
	m := marker{exact: s.exact, sets: s.sets}
	m.walk(at.path, at.path, at.truth, jsonvalue.Part(value, at.path))
	return m.marks
}

// Add scores the outcome of the next case. A fallback gets nothing right, whatever its safe value or candidate.
func (s *Scorer) Add(ctx context.Context, o *wire.Outcome) error {
	c := s.cases[s.score.Cases]
	at := s.targets[s.score.Cases]
	valid := o.Status != repair.Fallback
	var value any = jsonvalue.Absent{}
	if valid {
		var err error
		_, value, err = jsonvalue.Parse(string(o.Value))
		if err != nil {
			return fmt.Errorf("the value for %s: %w", c.Place, err)
		}
	}
	miss := Miss{ID: c.ID, Place: c.Place, Reason: o.Reason, Problems: o.Problems}
	for _, m := range s.mark(at, value) {
		f := s.fields[m.field]
		if f == nil {
			f = &Field{Path: m.field}
			s.fields[m.field] = f
		}
		f.Labelled++
		s.labels.add(m)
		if valid && m.right {
			f.Correct++
		} else if valid {
			miss.Wrong = append(miss.Wrong, m.difference())
		}
	}
	s.score.add(o, miss)
	if s.task.Confidence == nil {
		return nil
	}
	return s.addAnswers(ctx, c, at, o)
}

func (m mark) difference() Difference {
	if m.got == (jsonvalue.Absent{}) {
		return Difference{Path: m.path, Want: m.want, Missing: true}
	}
	return Difference{Path: m.path, Want: m.want, Got: m.got}
}

// Score is that of the outcomes so far.
func (s *Scorer) Score() Score {
	score := s.score
	for _, path := range slices.Sorted(maps.Keys(s.fields)) {
		score.Fields = append(score.Fields, *s.fields[path])
	}
	score.Labels = s.labels.report()
	score.Confidence = s.answers.report()
	score.derive()
	return score
}
