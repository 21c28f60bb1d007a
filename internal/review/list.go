package review

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
)

const (
	// inFlight is how many items are looked up or decided at once.
	inFlight = 16

	// confirmAtOnce is how many items of a list are gathered before the broker is asked whether they are still open.
	confirmAtOnce = 256

	// oneByOne is how many items are read before a consumer is made, which costs more than a page does.
	oneByOne = 64
)

// List visits the open items that a filter picks, oldest first. Unless limit is
// zero it stops at that many, and reads no further.
func (d *Desk) List(ctx context.Context, f Filter, limit int, visit func(Summary) error) error {
	if err := f.Validate(); err != nil {
		return err
	}
	var gathered []Summary
	var visited int
	survey := survey{desk: d, task: f.Task}
	flush := func() error {
		open, err := survey.confirm(ctx, gathered)
		for i := 0; i < len(open) && err == nil; i++ {
			err = visit(open[i])
		}
		gathered = gathered[:0]
		visited += len(open)
		return err
	}
	err := d.scan(ctx, f.Task, func(s Summary) error {
		c := s.cause()
		if !f.picksItem(s.ID, time.Since(s.Time)) || !f.picksCause(&c) {
			return nil
		}
		gathered = append(gathered, s)
		if len(gathered) < confirmAtOnce && visited+len(gathered) != limit {
			return nil
		}
		if err := flush(); err != nil {
			return err
		}
		if limit > 0 && visited >= limit {
			return store.ErrStop
		}
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}

// scan visits the review items of a task, or of all. A few of them may have been replaced.
func (d *Desk) scan(ctx context.Context, task string, visit func(Summary) error) error {
	subject := d.Store.Layout.Outcomes(wire.Review, cmp.Or(task, "*"), "*")
	from := uint64(1)
	read := func(r *store.Record) error {
		s, err := d.summarize(ctx, r)
		if err != nil {
			return err
		}
		from = r.Seq + 1
		return visit(s)
	}
	for range oneByOne {
		r, err := d.Store.Outcomes.Next(ctx, subject, from)
		if err != nil {
			return store.IgnoreMissing(err)
		}
		err = read(r)
		if errors.Is(err, store.ErrStop) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return d.Store.Outcomes.Scan(ctx, store.Scan{Subjects: []string{subject}, From: from}, read)
}

// forEach calls do with 0 to n-1, several at once, until one call fails.
func forEach(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	var group errgroup.Group
	group.SetLimit(inFlight)
	failed, fail := context.WithCancel(ctx) // not passed on: a call that has begun is finished
	defer fail()
	for i := 0; i < n && failed.Err() == nil; i++ {
		group.Go(func() error {
			err := do(ctx, i)
			if err != nil {
				fail()
			}
			return err
		})
	}
	return cmp.Or(group.Wait(), ctx.Err())
}
