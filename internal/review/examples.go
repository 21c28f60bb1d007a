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
	forgotten, _, err := d.Store.Forgotten(ctx, o.Task, 0)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		reviewed, err := d.outcomeOf(ctx, o.Task, id)
		if store.IgnoreMissing(err) != nil {
			return nil, err
		}
		if err == nil && reviewed.Job != nil {
			e.add(t, reviewed.Job.Document().Text, valueOrCandidate(reviewed))
		}
		if t == nil || t.Learner == nil || slices.Contains(forgotten, wire.Key(id)) {
			continue
		}
		if c, found := t.Learner.Get(id); found {
			e.add(t, c.Input, c.Value)
		}
	}
	return e, nil
}

func (d *Desk) outcomeOf(ctx context.Context, task, id string) (*wire.Outcome, error) {
	r, err := d.current(ctx, task, wire.Key(id))
	if err != nil {
		return nil, err
	}
	return d.Store.Outcomes.Load(ctx, r)
}
