package task

import (
	stdjson "encoding/json"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/recall"
)

// Learn has each job shown the most similar reviewed jobs of its task.
type Learn struct {
	// Examples is the most to show. Nil means as many as suit the task's form and the examples' length.
	Examples *int `json:"examples,omitzero"`

	// Cases is a file of reviewed cases to start from. [Load] reads it, and leaves this empty.
	Cases string `json:"cases,omitzero"`

	// Scope is a key of a job's meta. A job sees only the cases that have its own value there.
	Scope string `json:"scope,omitzero"`
}

const (
	maxExamples = 32

	// maxCaseBytes bounds a case's input and value, and maxExamplesBytes all that one job is shown.
	maxCaseBytes     = 32 << 10
	maxExamplesBytes = 64 << 10

	// By default, the examples after the nearest are shown only while all stay within defaultExamplesBytes.
	defaultExamples      = 3
	defaultLabelExamples = 7
	defaultExamplesBytes = 1500

	// minSimilarity is about what two short texts have in common by chance.
	minSimilarity = 0.1
)

// Learner holds a task's reviewed cases, and picks each job's examples. It is safe for concurrent use.
type Learner struct {
	// Skipped counts the cases of the file that fail the task's checks, or are too long to be shown.
	Skipped int

	index recall.Index
	scope string

	// labels are the task's, if it has any, and multiple says that a value is a list of them.
	labels   []string
	multiple bool

	// examples is the most to show. Those after the nearest must keep all within bytes.
	examples, bytes int
}

// Case is an input with the value that a person has found right.
type Case struct {
	ID    string
	Input repair.Input
	Value stdjson.RawMessage

	// Meta is the job's, in which the scope is looked up.
	Meta stdjson.RawMessage
}

func (c *compiler) learn() error {
	if c.Learn == nil {
		return nil
	}
	if c.Learn.Cases != "" {
		return c.file.Errorf("/learn/cases", "learn.cases is read only when the task is loaded from its file")
	}
	l := &Learner{scope: c.Learn.Scope, labels: c.Labels.Names(), examples: defaultExamples, bytes: defaultExamplesBytes}
	if len(l.labels) > 0 {
		l.examples = defaultLabelExamples
		l.multiple = c.Multiple
	}
	if n := c.Learn.Examples; n != nil {
		if *n < 1 || *n > maxExamples {
			return c.file.Errorf("/learn/examples", "learn.examples must be from 1 to %d", maxExamples)
		}
		l.examples = *n
		l.bytes = maxExamplesBytes
	}
	c.task.Learner = l
	c.task.Recall = func(job repair.Job) ([]repair.Neighbor, []string) { return l.Recall(job, nil) }
	return nil
}

// Local returns a task that judges values as t does, but asks no remote validator.
func (t *Task) Local() *repair.Task {
	checks := slices.DeleteFunc(slices.Clone(t.Checks), func(c repair.Check) bool {
		_, isRemote := c.(*remoteCheck)
		return isRemote
	})
	return &repair.Task{Name: t.Name, Version: t.Version, Output: t.Output, Checks: checks}
}

// Add learns a case, in place of any with its id, and reports false if it is too long to be shown.
// The caller has judged its value, as with [repair.Task.JudgeValue].
func (l *Learner) Add(c Case) bool {
	if len(c.Input.Text)+len(c.Value) > maxCaseBytes {
		l.index.Remove(c.ID)
		return false
	}
	learnt := recall.Case{ID: c.ID, Scope: l.scopeOf(c.Meta), Input: c.Input.Text, Value: slices.Clone(c.Value)}
	if len(l.labels) > 0 {
		learnt.Labels = labelsOf(c.Value)
		learnt.Class = fmt.Sprintf("%q", learnt.Labels)
	}
	l.index.Add(learnt)
	return true
}

// Remove unlearns the case with that id, if there is one.
func (l *Learner) Remove(id string) { l.index.Remove(id) }

// Get returns the case with that id.
func (l *Learner) Get(id string) (c recall.Case, found bool) { return l.index.Get(id) }

// IDs returns those of all the cases, the oldest first.
func (l *Learner) IDs() []string { return l.index.IDs() }

// scopeOf is empty for a job that has no value at the scope's key. A number counts as its digits, as in an id.
func (l *Learner) scopeOf(meta stdjson.RawMessage) string {
	if l.scope == "" {
		return ""
	}
	var keys map[string]stdjson.RawMessage
	if json.Unmarshal(meta, &keys) != nil || isNull(keys[l.scope]) {
		return ""
	}
	scope, _ := unquote(keys[l.scope])
	return scope
}

func isNull(value stdjson.RawMessage) bool { return len(value) == 0 || string(value) == "null" }

// labelsOf returns the labels in a value, which is one label or a list of them.
func labelsOf(value stdjson.RawMessage) (labels []string) {
	if label, isOne := unquote(value); isOne {
		return []string{label}
	}
	_ = json.Unmarshal(value, &labels) // the value has been judged
	return labels
}

// Recall is the task's [repair.Task.Recall], without the cases that skip, unless it is nil, reports.
func (l *Learner) Recall(job repair.Job, skip func(recall.Match) bool) (neighbors []repair.Neighbor, likely []string) {
	query := recall.Query{Scope: l.scopeOf(job.Meta), Input: job.Input.Text, Limit: l.examples, Skip: skip}
	if len(l.labels) > 0 {
		query.Limit = labelNeighbors
	}
	matches := l.index.Nearest(query)
	matches = slices.DeleteFunc(matches, func(m recall.Match) bool { return m.Similarity < minSimilarity })

	if len(l.labels) == 0 {
		return newNeighbors(matches, len(l.fitting(matches))), nil
	}
	favorNearlyEqual(matches)
	all := contenders(matches)
	return l.labelNeighborsOf(all), l.likelyLabels(query.Scope, all)
}

// fitting returns as many of the first cases as may be shown. That is never none.
func (l *Learner) fitting(cases []recall.Match) []recall.Match {
	var bytes int
	for i, m := range cases {
		bytes += len(m.Input) + len(m.Value)
		if i == l.examples || i > 0 && bytes > l.bytes {
			return cases[:i]
		}
	}
	return cases
}

// newNeighbors returns a neighbor for each match, and has the first so many shown.
func newNeighbors(matches []recall.Match, shown int) (neighbors []repair.Neighbor) {
	for i, m := range matches {
		n := repair.Neighbor{ID: m.ID, Value: m.Value, Similarity: m.Similarity}
		if i < shown {
			n.Input = m.Input
			n.Shown = true
		}
		neighbors = append(neighbors, n)
	}
	return neighbors
}
