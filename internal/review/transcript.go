package review

import (
	"context"
	"fmt"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

// Transcript is the calls that led to an outcome, in full.
type Transcript struct {
	ID    string `json:"id"`
	Task  string `json:"task"`
	Calls []Call `json:"calls"`

	// Notes say where the transcript falls short of what was sent.
	Notes []string `json:"notes,omitempty"`
}

// Call is one request, with its reply or else its error.
type Call struct {
	Purpose  repair.Purpose `json:"purpose"`
	Model    string         `json:"model"`
	Part     int            `json:"part,omitzero"`
	Messages []Message      `json:"messages"`
	Images   []string       `json:"images,omitempty"`
	Reply    *string        `json:"reply,omitzero"`
	Error    string         `json:"error,omitzero"`
}

// Message is one turn of a request.
type Message struct {
	Role    repair.Role `json:"role"`
	Content string      `json:"content"`
}

// Transcript returns the calls of a review item or a kept job, or a [store.ErrNotKept].
func (d *Desk) Transcript(ctx context.Context, r *store.Record) (*Transcript, error) {
	o, kept, err := d.storedTranscript(ctx, r)
	if err != nil {
		return nil, err
	}
	o.Job = kept.Job
	examples, err := d.findExamples(ctx, o, kept.Transcript)
	if err != nil {
		return nil, err
	}

	t := &Transcript{ID: o.ID, Task: o.Task}
	document := kept.Job.Document().Text
	replies := 0
	for _, stored := range kept.Transcript.Calls {
		call := Call{Purpose: stored.Purpose, Model: stored.Model, Images: stored.Images, Error: stored.Error}
		call.Part = stored.Part
		for _, i := range stored.Messages {
			m := kept.Transcript.Expand(i, document, examples.text)
			call.Messages = append(call.Messages, Message{Role: m.Role, Content: m.Text})
		}
		if stored.Reply != nil {
			call.Reply = new(kept.Transcript.Expand(*stored.Reply, document, examples.text).Text)
			replies++
		}
		t.Calls = append(t.Calls, call)
	}
	t.Notes = examples.notes()
	if replies < len(o.History) {
		t.Notes = append(t.Notes, "some calls are missing: an earlier version of emend made them")
	}
	if o.Usage.UnconfirmedTokens > 0 {
		t.Notes = append(t.Notes, "calls that were sent and never answered may be missing")
	}
	return t, nil
}

// storedTranscript returns an outcome, and its job with the transcript from the outcome's message or from beside it.
func (d *Desk) storedTranscript(ctx context.Context, r *store.Record) (*wire.Outcome, *store.KeptJob, error) {
	body, err := d.Store.Outcomes.Body(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	o, err := wire.DecodeOutcome(body)
	if err != nil {
		return nil, nil, err
	}
	own, err := wire.DecodeTranscript(body)
	switch {
	case err != nil:
		return nil, nil, err
	case own != nil && o.Job != nil:
		return o, &store.KeptJob{Job: o.Job, Transcript: own}, nil
	case o.Status == wire.StatusDiscarded:
		return nil, nil, fmt.Errorf("%w: it has been discarded", store.ErrNotKept)
	case o.Status == repair.Fallback && o.Kept == nil && o.Attempts == 0:
		return nil, nil, fmt.Errorf("%w: no model was asked for this item", store.ErrNotKept)
	case o.Status == repair.Fallback && o.Kept == nil:
		return nil, nil, fmt.Errorf("%w but the replies: an earlier version of emend made this item", store.ErrNotKept)
	}
	kept, err := d.Store.Kept.Get(ctx, o)
	return o, kept, err
}
