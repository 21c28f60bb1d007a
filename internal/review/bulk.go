package review

import (
	"context"
	"errors"
	"sync"

	"github.com/emend/emend/internal/store"
)

// Tally is what became of the items of a bulk decision.
type Tally struct {
	Done int `json:"done"`

	// Skipped items had been decided or retried meanwhile, and Refused ones need attention one by one.
	Skipped int `json:"skipped"`
	Refused int `json:"refused"`

	// Why is the reason for one of the refusals.
	Why string `json:"why,omitzero"`
}

// AllowAll refuses changes that [Desk.RetryAll] would, so that nobody is asked to confirm them.
func (d *Desk) AllowAll(c Changes) error {
	if c.ID != "" || c.Job != "" {
		return refuse("an id or a corrected job is for one item only")
	}
	return d.allow(c)
}

// RetryAll retries the items of a preview. The tally holds after an error too.
func (d *Desk) RetryAll(ctx context.Context, items []Summary, by string, c Changes) (Tally, error) {
	if err := d.AllowAll(c); err != nil {
		return Tally{}, err
	}
	return d.decideAll(ctx, items, func(ctx context.Context, it *Item) error {
		_, err := d.Retry(ctx, it, by, c)
		return err
	})
}

// DiscardAll discards the items of a preview. The tally holds after an error too.
func (d *Desk) DiscardAll(ctx context.Context, items []Summary, by, reason string) (Tally, error) {
	return d.decideAll(ctx, items, func(ctx context.Context, it *Item) error {
		_, err := d.Discard(ctx, it, by, reason)
		return err
	})
}

func (d *Desk) decideAll(
	ctx context.Context, items []Summary, decide func(context.Context, *Item) error,
) (Tally, error) {
	var tally Tally
	var mu sync.Mutex
	err := forEach(ctx, len(items), func(ctx context.Context, i int) error {
		it, err := d.Open(ctx, items[i].Task, items[i].Key, items[i].Seq)
		if err == nil {
			err = decide(ctx, it)
		}
		mu.Lock()
		defer mu.Unlock()
		switch {
		case err == nil || errors.Is(err, store.ErrDeferred):
			tally.Done++
		case Overtaken(err):
			tally.Skipped++
		case errors.Is(err, ErrRefused):
			tally.Refused++
			tally.Why = err.Error()
		default:
			return err
		}
		return nil
	})
	return tally, err
}

// Overtaken reports whether a decision failed because another came first.
func Overtaken(err error) bool {
	return errors.As(err, new(*ClosedError)) || errors.As(err, new(*store.RetryingError))
}
