// Package review lists the jobs that fell back, and carries out what reviewers
// decide about them. The command line and the page are both built on it.
//
// An item is open only while it is its job's current outcome. Every decision is
// a conditional write, so of two that race one wins and the other is told.
package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/task"
)

// Config is what a [Desk] knows besides the store. The zero value is ready to use.
type Config struct {
	// Tasks returns the tasks that come before the definitions that workers have stored.
	Tasks func() ([]*task.Task, error)

	// Models returns the names that a retry may ask for. None means that they are not known here.
	Models func() []string

	// Model returns the model of a name, where the empty name is the default. Nil means that none is known here.
	Model func(name string) (repair.Model, error)

	// Files reads the task files as they are now, which may be newer than what the workers run. Nil means Tasks.
	Files func() ([]*task.Task, error)

	// Ceiling is the most that a retry's budget may be.
	Ceiling budget.Limits
}

// Desk is one installation's review queue. It is safe for concurrent use.
type Desk struct {
	Config
	Store *store.Store

	tasks *taskSource
}

// NewDesk does no I/O.
func NewDesk(s *store.Store, c Config) *Desk {
	if c.Models == nil {
		c.Models = func() []string { return nil }
	}
	if c.Files == nil {
		c.Files = c.Tasks
	}
	return &Desk{Config: c, Store: s, tasks: newTaskSource(s, c.Tasks)}
}

// Item is an open review item.
type Item struct {
	*wire.Outcome

	// Seq tells this item from any later fallback of the same job.
	Seq uint64 `json:"seq"`

	// Retrying is the retry that is on its way, if any.
	Retrying *wire.Decision `json:"retrying,omitzero"`

	record *store.Record
}

// NeedsID reports whether the item is filed under its message, and not under
// its id. Such an item has no place for a value: it is retried under an id of its own.
func (it *Item) NeedsID() bool { return needsID(it.Reason) }

func needsID(reason repair.Reason) bool {
	return reason == wire.ReasonBadJob || reason == wire.ReasonIDConflict
}

// Source is the text that the item's spans refer to, or else the message of a job that could not be read.
func (it *Item) Source() string {
	if it.Job != nil {
		return it.Job.Document().Text
	}
	return cmp.Or(it.Raw, strings.ToValidUTF8(string(it.RawBase64), "\uFFFD"))
}

// ErrRefused marks a decision that cannot be carried out as it was asked for.
var ErrRefused = errors.New("refused")

type refusal struct{ error }

func (refusal) Is(target error) bool { return target == ErrRefused }

func refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// ClosedError reports that a job is not, or no longer, waiting for review.
type ClosedError struct {
	// Winner is the job's current outcome; nil when it has none or that cannot be read.
	Winner *wire.Outcome
}

func (e *ClosedError) Error() string {
	w := e.Winner
	switch {
	case w == nil:
		return "it is no longer in the review queue"
	case w.Reason == wire.ReasonReopened && w.Decision != nil:
		return fmt.Sprintf("it was reopened by %s at %s, and is waiting for review",
			w.Decision.By, w.Decision.At.Format(time.RFC3339))
	case w.Status == repair.Fallback:
		return "it has been tried again and has fallen back anew: look at the new item first"
	case w.Decision != nil && w.Decided():
		how := string(w.Status)
		if w.Decision.Action == wire.ActionRetry { // it was retried as a job of its own
			how = w.Decision.Reason + ","
		}
		return fmt.Sprintf("it was already %s by %s at %s", how, w.Decision.By, w.Decision.At.Format(time.RFC3339))
	}
	return fmt.Sprintf("it is not waiting for review: it already has a result (%s)", e.Winner.Status)
}

func (d *Desk) closedBy(ctx context.Context, winner *store.Record) *ClosedError {
	var e ClosedError
	if winner != nil {
		e.Winner, _ = d.Store.Outcomes.Load(ctx, winner) // it only adds to the message
	}
	return &e
}

// Open returns the item under a key, or a [*ClosedError]. Unless seq is zero it
// must be the item at that sequence, so that nobody decides what they have not seen.
func (d *Desk) Open(ctx context.Context, task, key string, seq uint64) (*Item, error) {
	r, err := d.Record(ctx, task, key, seq)
	if err != nil {
		return nil, err
	}
	return d.item(ctx, r)
}

// current returns a job's outcome, which may be a decision that still waits for room.
func (d *Desk) current(ctx context.Context, task, key string) (*store.Record, error) {
	r, err := d.Store.Outcomes.Current(ctx, task, key)
	if errors.Is(err, store.ErrNotFound) {
		return d.Store.Outcomes.Deferred(ctx, task, key)
	}
	return r, err
}

func (d *Desk) item(ctx context.Context, r *store.Record) (it *Item, err error) {
	if r.Status() != repair.Fallback {
		return nil, d.closedBy(ctx, r)
	}
	it = &Item{Seq: r.Seq, record: r}
	it.Outcome, err = d.Store.Outcomes.Load(ctx, r)
	if err != nil {
		return nil, err
	}
	it.Retrying, err = d.Store.Reviews.Retrying(ctx, r)
	return it, err
}

// Find is [Desk.Open] for what a person typed: an id, or else a key. An id also
// names a bad job or a conflict that bears it, where it can mean nothing else.
func (d *Desk) Find(ctx context.Context, task, idOrKey string) (*Item, error) {
	missing := fmt.Errorf("task %s has no review item %.80q: %w", task, idOrKey, store.ErrNotFound)
	r, err := d.Store.Outcomes.Find(ctx, task, idOrKey)
	if errors.Is(err, store.ErrNotFound) {
		r, err = d.Store.Outcomes.Deferred(ctx, task, wire.Key(idOrKey))
	}
	if err == nil {
		it, err := d.item(ctx, r)
		// Whoever loses a race for an id must be told so, and not be handed another item.
		closed, ok := errors.AsType[*ClosedError](err)
		neverInReview := ok && closed.Winner != nil && closed.Winner.Decision == nil
		if !neverInReview {
			return it, err
		}
		missing = err
	} else if !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	var keys []string
	err = d.List(ctx, Filter{Task: task, ID: idOrKey}, 0, func(s Summary) error {
		if s.ID == idOrKey {
			keys = append(keys, s.Key)
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case len(keys) == 0:
		return nil, missing
	case len(keys) > 1:
		return nil, refuse("%d items bear that id: name one by its key, such as %s",
			len(keys), strings.Join(keys[:2], " or "))
	}
	return d.Open(ctx, task, keys[0], 0)
}
