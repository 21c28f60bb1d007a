package review

import (
	"context"
	"fmt"
	"slices"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

// exampleTexts finds the text of the examples in one job's transcript. That has
// only their ids, so that an example's text goes when its own job is forgotten.
type exampleTexts struct {
	desk *Desk

	// item is the job whose transcript it is.
	item *Item

	texts map[wire.ExampleTurn]string
	notes []string
}

func (e *exampleTexts) text(turn wire.ExampleTurn) string { return e.texts[turn] }

func (e *exampleTexts) lookUp(ctx context.Context, t *wire.Transcript) error {
	for _, m := range t.Messages {
		for _, part := range m.Parts {
			_, known := e.texts[part.Example]
			if known || part.Example.ID == "" {
				continue
			}
			text, err := e.find(ctx, part.Example)
			if err != nil {
				return err
			}
			e.texts[part.Example] = text
		}
	}
	return nil
}

// find returns the text that was sent, or else a placeholder.
func (e *exampleTexts) find(ctx context.Context, turn wire.ExampleTurn) (string, error) {
	candidates, err := e.turnsToday(ctx, turn.ID)
	if err != nil {
		return "", err
	}
	for _, m := range candidates {
		if wire.Key(m.Text) == turn.Digest {
			return m.Text, nil
		}
	}
	note := fmt.Sprintf("example %.80q is left out: it has been forgotten, or has changed since", turn.ID)
	if !slices.Contains(e.notes, note) {
		e.notes = append(e.notes, note)
	}
	return fmt.Sprintf("[example %.80q]", turn.ID), nil
}

// turnsToday returns the messages that may show the reviewed job with that id.
func (e *exampleTexts) turnsToday(ctx context.Context, id string) ([]repair.Message, error) {
	_, err := e.desk.Store.Outcomes.Current(ctx, e.item.Task, wire.Key(id))
	return nil, store.IgnoreMissing(err)
}
