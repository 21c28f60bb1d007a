package client

import (
	"context"
	"errors"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/recheck"
	"github.com/emend/emend/internal/store"
)

// ErrCursor reports a cursor beyond the last outcome, from which results would be skipped unseen.
var ErrCursor = errors.New("the cursor is beyond the last outcome: it is from another installation, or its data is gone")

// pageBytes ends a page early, so that large results are not all in memory at once.
const pageBytes = 4 << 20

// Result is a valid result, with the cursor from which to read the ones after it.
type Result struct {
	*wire.Outcome
	Cursor uint64
}

// Page returns a task's next results after a cursor, oldest first: at most limit, and fewer if they are large.
// The cursor zero is the start. The broker remembers nothing; otherwise results come as in [Client.Results].
func (c *Client) Page(ctx context.Context, task string, after uint64, limit int) ([]Result, error) {
	if err := wire.ValidTask(task); err != nil {
		return nil, err
	}
	checker := recheck.NewChecker(c.store)
	var page []Result
	for cursor, size := after, 0; len(page) < limit && size < pageBytes; {
		var next Result
		err := c.persist(ctx, func() (err error) {
			next, err = c.resultAfter(ctx, task, cursor)
			return err
		})
		if err != nil {
			return nil, err
		}
		if next.Cursor == 0 {
			break
		}
		cursor = next.Cursor
		if next.Outcome == nil {
			continue
		}
		if err := c.mark(ctx, checker, next.Outcome); err != nil {
			return nil, err
		}
		page = append(page, next)
		size += next.size()
	}
	if len(page) == 0 {
		return nil, c.persist(ctx, func() error { return c.checkCursor(ctx, after) })
	}
	return page, nil
}

// WaitPage is [Client.Page] once there is a result to return.
func (c *Client) WaitPage(ctx context.Context, task string, after uint64, limit int) ([]Result, error) {
	if err := wire.ValidTask(task); err != nil {
		return nil, err
	}
	var page []Result
	subject := c.store.Layout.Outcomes(wire.Results, task, "*")
	err := c.watch(ctx, []string{subject}, func() (found bool, err error) {
		page, err = c.Page(ctx, task, after, limit)
		return len(page) > 0, err
	})
	return page, err
}

// resultAfter returns the zero result if there is none, and one with no outcome if that has just been replaced.
func (c *Client) resultAfter(ctx context.Context, task string, cursor uint64) (Result, error) {
	r, err := c.store.Outcomes.Next(ctx, c.store.Layout.Outcomes(wire.Results, task, "*"), max(cursor+1, cursor))
	if err != nil {
		return Result{}, store.IgnoreMissing(err)
	}
	o, err := c.load(ctx, r)
	return Result{Outcome: o, Cursor: r.Seq}, err
}

// size counts the parts of a result that can be large.
func (r Result) size() int {
	size := len(r.Value) + len(r.Meta)
	if r.Job != nil {
		size += r.Job.Size()
	}
	return size
}

func (c *Client) checkCursor(ctx context.Context, cursor uint64) error {
	last, err := c.store.Outcomes.LastSeq(ctx)
	if err == nil && cursor > last {
		return ErrCursor
	}
	return err
}
