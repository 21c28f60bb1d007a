package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/task"
)

// Changes is what a retry does differently. The zero value changes nothing.
type Changes struct {
	Model string `json:"model,omitzero"`

	// Budget replaces the job's, key by key.
	Budget budget.Spec `json:"budget,omitzero"`

	// ID, and Job, a corrected message, are for items of which [Item.NeedsID] holds.
	ID  string `json:"id,omitzero"`
	Job string `json:"job,omitzero"`
}

// Retry sends the item's job to the workers again, and returns the id that it
// runs under. The item stays open until the new outcome replaces it, and a
// second retry meanwhile gets a [*store.RetryingError]. An item that needs an
// id becomes a job of its own, and is closed at once.
func (d *Desk) Retry(ctx context.Context, it *Item, by string, c Changes) (id string, err error) {
	job, err := it.jobToRetry(c)
	if err != nil {
		return "", err
	}
	job.Retry = newDecision(wire.ActionRetry, by, "")
	job.Model = cmp.Or(c.Model, job.Model)
	job.Budget = budget.Spec{
		Attempts: cmp.Or(c.Budget.Attempts, job.Budget.Attempts), Tokens: cmp.Or(c.Budget.Tokens, job.Budget.Tokens),
		USD: cmp.Or(c.Budget.USD, job.Budget.USD), Timeout: cmp.Or(c.Budget.Timeout, job.Budget.Timeout),
	}
	if job.Deadline.Before(time.Now()) {
		job.Deadline = time.Time{}
	}
	if err := job.Validate(); err != nil {
		return "", refuse("the job needs correcting first: %w", err)
	}
	if it.Reason == wire.ReasonBadJob {
		c = Changes{Model: job.Model, Budget: job.Budget} // the job's own may be what was wrong with it
	}
	if err := d.allow(c); err != nil {
		return "", err
	}
	if err := d.allowDollars(ctx, it, job); err != nil {
		return "", err
	}
	if it.NeedsID() {
		return string(job.ID), d.refile(ctx, it, job)
	}
	job.After = it.Seq
	if err := d.Store.Reviews.Retry(ctx, it.record, it.Task, job); err != nil {
		return "", err
	}
	return it.ID, d.stillRetrying(ctx, it)
}

// stillRetrying tells of a decision that came first. Workers drop the retried job then, without a call.
func (d *Desk) stillRetrying(ctx context.Context, it *Item) error {
	current, err := d.current(ctx, it.Task, it.Key)
	if err == nil && (current.Status() == wire.StatusApproved || current.Status() == wire.StatusDiscarded) {
		return d.closedBy(ctx, current)
	}
	return nil
}

// allow refuses a model or a budget that would make a retry a bad job.
func (d *Desk) allow(c Changes) error {
	models := d.Models()
	if c.Model != "" && len(models) > 0 && !slices.Contains(models, c.Model) {
		return refuse("there is no model %.80q: the config has %s", c.Model, strings.Join(models, ", "))
	}
	limits, err := c.Budget.Limits()
	err = errors.Join(err, limits.Within(d.Ceiling))
	if err != nil {
		return refusal{err}
	}
	return nil
}

// allowDollars refuses a job that has a limit in dollars and a model with no price. Workers would file it as a bad job.
func (d *Desk) allowDollars(ctx context.Context, it *Item, job *wire.Job) error {
	if d.Model == nil {
		return nil
	}
	limited := job.Budget.USD != nil
	steps := []task.Step{{Model: job.Model}}
	if t, err := d.Task(ctx, it); err == nil { // the workers may know a task that is unknown here
		limited = limited || t.Budget.USD > 0
		if job.Model == "" && len(t.Definition.Models) > 0 {
			steps = t.Definition.Models
		}
	}
	for _, step := range steps {
		model, err := d.Model(step.Model)
		if limited && err == nil && model.Profile().Price == nil {
			return refuse("the model %s has no price, so it cannot be held to a limit in dollars: "+
				"limit the tokens instead, or give the model a price in the config", model.Profile().Name)
		}
	}
	return nil
}

// jobToRetry returns a job that the caller may change, and has yet to validate.
func (it *Item) jobToRetry(c Changes) (*wire.Job, error) {
	if !it.NeedsID() && (c.ID != "" || c.Job != "") {
		return nil, refuse("only a %s or %s item takes another id or a corrected job; name such an item by its key",
			wire.ReasonBadJob, wire.ReasonIDConflict)
	}
	var job wire.Job
	if it.Job != nil && c.Job == "" {
		job = *it.Job
	} else if read, err := wire.DecodeJob([]byte(cmp.Or(c.Job, it.Raw, string(it.RawBase64)))); read != nil {
		job = *read // with any fault that the changes may yet cure
	} else {
		return nil, refuse("the job needs correcting first: %w", err)
	}
	if job.Ref != nil {
		return nil, refuse("the job needs correcting first: it must bring its input, not a ref")
	}
	job.ID = wire.ID(cmp.Or(c.ID, string(job.ID), it.ID))
	job.After = 0
	return &job, nil
}

// refile makes a new job of an item that is keyed on its message. The job is
// queued first, so that a crash between the two steps loses nothing.
func (d *Desk) refile(ctx context.Context, it *Item, job *wire.Job) error {
	taken, err := d.current(ctx, it.Task, wire.Key(string(job.ID)))
	switch {
	case err == nil && taken.Fingerprint() != job.Fingerprint():
		return refuse("the id %.80q has been answered for another input: give the job a new id", job.ID)
	case err == nil && taken.Status() == repair.Fallback: // workers would take the job for answered
		return refuse("the id %.80q has a review item of its own for this input: retry that one, and discard this",
			job.ID)
	case store.IgnoreMissing(err) != nil:
		return err
	}
	if _, err := d.Open(ctx, it.Task, it.Key, it.Seq); err != nil {
		return err
	}
	if err := d.Store.Reviews.Retry(ctx, it.record, it.Task, job); err != nil {
		return err
	}
	closing := *job.Retry
	closing.Reason = fmt.Sprintf("retried under the id %.200q", job.ID)
	err = d.decide(context.WithoutCancel(ctx), it, it.successor(wire.StatusDiscarded, &closing))
	if err != nil && !errors.Is(err, store.ErrDeferred) {
		return fmt.Errorf("the job is queued, but as for its item: %w", err)
	}
	return nil
}
