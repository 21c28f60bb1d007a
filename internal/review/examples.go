package review

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/task"
)

// exampleTexts has the text of the examples in one job's transcript. That stores
// only their ids, so that an example's text goes when its own job is forgotten.
type exampleTexts struct {
	// byDigest has the turns that may have shown each example. One whose digest was stored is the one that did.
	byDigest map[string]string

	// missing has the ids for which text has given a placeholder.
	missing map[string]bool
}

func (e *exampleTexts) text(turn wire.ExampleTurn) string {
	if text, found := e.byDigest[turn.Digest]; found {
		return text
	}
	e.missing[turn.ID] = true
	return fmt.Sprintf("[example %.80q]", turn.ID)
}

func (e *exampleTexts) notes() (notes []string) {
	for _, id := range slices.Sorted(maps.Keys(e.missing)) {
		notes = append(notes, fmt.Sprintf("example %.80q is left out: it has been forgotten or has changed, "+
			"or it is in a file of cases that no task of this config names", id))
	}
	return notes
}

// add takes an example in each form that a task may have given its value. The task may be nil.
func (e *exampleTexts) add(t *task.Task, input string, value json.RawMessage) {
	var unquoted string
	_ = json.Unmarshal(value, &unquoted) // not every value is a string
	replies := []string{string(value), unquoted}
	if t != nil {
		replies = append(replies, t.ReplyFor(value))
	}
	for _, reply := range replies {
		for _, m := range (repair.Example{Input: input, Reply: reply}).Messages() {
			e.byDigest[wire.Key(m.Text)] = m.Text
		}
	}
}

// findExamples looks for the examples of o's transcript among the stored jobs and in the task's file of cases.
func (d *Desk) findExamples(ctx context.Context, o *wire.Outcome, transcript *wire.Transcript) (*exampleTexts, error) {
	e := &exampleTexts{byDigest: map[string]string{}, missing: map[string]bool{}}
	ids := transcript.ExampleIDs()
	if len(ids) == 0 {
		return e, nil
	}
	t, _ := d.Task(ctx, &Item{Outcome: o}) // without it, what cannot be found is noted
	found, err := d.lookUpExamples(ctx, t, o.Task, ids)
	for _, example := range found {
		e.add(t, example.Input, example.Value)
	}
	return e, err
}

// Example is a reviewed job that a model was shown, as it is now.
type Example struct {
	ID string

	// Value is nil if the job has been forgotten, or is in a file of cases that is not known here.
	Input string
	Value json.RawMessage
}

// Examples returns those that the model was shown for an outcome, the most similar first.
func (d *Desk) Examples(ctx context.Context, o *wire.Outcome) ([]Example, error) {
	t, _ := d.Task(ctx, &Item{Outcome: o}) // without it, those from its file of cases have no value
	found, err := d.lookUpExamples(ctx, t, o.Task, o.Examples)
	examples := make([]Example, len(o.Examples))
	for i, id := range o.Examples {
		examples[i].ID = id
		if at := slices.IndexFunc(found, func(e Example) bool { return e.ID == id }); at >= 0 {
			examples[i] = found[at]
		}
	}
	return examples, err
}

// lookUpExamples returns, for each id, the stored job and then the case of t's file, if there are any. t may be nil.
func (d *Desk) lookUpExamples(ctx context.Context, t *task.Task, name string, ids []string) ([]Example, error) {
	forgotten, _, err := d.Store.Forgotten(ctx, name, 0)
	if err != nil {
		return nil, err
	}
	var found []Example
	for _, id := range ids {
		reviewed, err := d.outcomeOf(ctx, name, id)
		if store.IgnoreMissing(err) != nil {
			return nil, err
		}
		if err == nil && reviewed.Job != nil {
			found = append(found, Example{id, reviewed.Job.Document().Text, reviewed.ValueOrCandidate()})
		}
		if t == nil || t.Learner == nil || slices.Contains(forgotten, wire.Key(id)) {
			continue
		}
		if c, ok := t.Learner.Get(id); ok {
			found = append(found, Example{id, c.Input, c.Value})
		}
	}
	return found, nil
}

func (d *Desk) outcomeOf(ctx context.Context, task, id string) (*wire.Outcome, error) {
	r, err := d.current(ctx, task, wire.Key(id))
	if err != nil {
		return nil, err
	}
	return d.Store.Outcomes.Load(ctx, r)
}
