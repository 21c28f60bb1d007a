package batch

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
)

// markKey, with a task's name, is the state key of its mark.
const markKey = "run."

// mark says that a task's outcomes after a sequence were made by one task and model.
type mark struct {
	Identity string `json:"identity"`
	Stale    uint64 `json:"stale"`
}

// resumption is what a run knows of the runs before it.
type resumption struct {
	store *store.Store
	task  string

	// open holds each review item's budget and deadline, and its sequence as After.
	open map[wire.ID]*wire.Job

	// retries are the jobs that a reviewer has sent again.
	retries map[wire.ID]*wire.Job

	// seen has the start of the fingerprint that each id first came with.
	seen map[[16]byte][12]byte
}

// Resume prepares a store that nobody else is using for a run of a task, before
// its worker starts. Identity stands for all that answers depend on besides the
// row. Under the plan, a row keeps its outcome only while neither has changed.
//
// What earlier runs left queued is dropped, since the rows that are still wanted
// come again, and go on from their checkpoints with no crash held against them.
func Resume(ctx context.Context, s *store.Store, task, identity string) (Plan, error) {
	r := &resumption{store: s, task: task, open: map[wire.ID]*wire.Job{}, retries: map[wire.ID]*wire.Job{}, seen: map[[16]byte][12]byte{}}
	m, err := r.mark(ctx)
	if err != nil {
		return Plan{}, err
	}
	changed := m.Identity != identity
	if m.Identity = identity; changed {
		m.Stale, err = s.LastSeq(ctx)
	} else {
		err = r.readReviews(ctx)
	}
	if err == nil {
		err = errors.Join(s.ResetQueue(ctx, task, !changed), s.DropState(ctx, store.PauseKey+task))
	}
	for _, job := range r.retries {
		err = errors.Join(err, s.Enqueue(ctx, task, job))
	}
	if err != nil {
		return Plan{}, err
	}
	data, err := json.Marshal(&m)
	if err != nil {
		return Plan{}, err
	}
	return Plan{Task: task, Options: client.Options{Stale: m.Stale, Replace: true}, adjust: r.adjust}, s.PutState(ctx, markKey+task, data, 0)
}

// ErrNotARun reports a store that holds a task's jobs but was not made by a run.
var ErrNotARun = errors.New("it holds work that `emend run` did not put there")

func (r *resumption) mark(ctx context.Context) (m mark, err error) {
	data, err := r.store.GetState(ctx, markKey+r.task)
	if err == nil {
		return m, json.Unmarshal(data, &m)
	} else if !errors.Is(err, store.ErrNotFound) {
		return m, err
	}
	queued, err := r.store.Queued(ctx)
	if err != nil {
		return m, err
	}
	answered, err := r.store.Count(ctx, r.store.Layout.Outcomes(wire.AnyShelf, r.task, "*"))
	if queued[r.task]+answered > 0 {
		err = fmt.Errorf("%w, for task %s", ErrNotARun, r.task)
	}
	return m, err
}

func (r *resumption) readReviews(ctx context.Context) error {
	s := r.store
	err := s.Scan(ctx, store.Scan{Subjects: []string{s.Layout.Outcomes(wire.Review, r.task, "*")}}, func(item *store.Record) error {
		o, err := s.Load(ctx, item)
		if err == nil && o.Job != nil && o.Key == wire.Key(o.ID) {
			r.open[o.Job.ID] = &wire.Job{After: item.Seq, Budget: o.Job.Budget, Deadline: o.Job.Deadline, Retry: o.Decision}
		}
		return err
	})
	if err != nil || len(r.open) == 0 {
		return err
	}
	return s.EachQueued(ctx, r.task, func(_ uint64, msg *nats.Msg) error {
		job, err := wire.DecodeJob(msg.Data)
		if err == nil && job.Ref != nil && job.After > 0 {
			job, err = s.FetchJob(ctx, r.task, job)
		}
		if err == nil && job.Retry != nil && r.open[job.ID] != nil && r.open[job.ID].After == job.After {
			r.retries[job.ID] = job
		}
		return nil // what is not a job is dropped with the rest
	})
}

// adjust gives a row whose id was taken by another input an id of its own, and
// has a fallback done anew if a reviewer asked for that or its row has other terms now.
func (r *resumption) adjust(job *wire.Job) {
	fingerprint := job.Fingerprint()
	key, start := [16]byte([]byte(wire.Key(string(job.ID)))), [12]byte([]byte(fingerprint))
	if first, taken := r.seen[key]; !taken {
		r.seen[key] = start
	} else if first != start {
		job.ID = wire.ID(fmt.Sprintf("%.*s#%s", wire.MaxIDBytes/5, job.ID, start))
	}
	item := r.open[job.ID]
	switch retry := r.retries[job.ID]; {
	case retry != nil && retry.Fingerprint() == fingerprint:
		*job = *retry
	case item != nil && item.Retry == nil && (!reflect.DeepEqual(item.Budget, job.Budget) || !item.Deadline.Equal(job.Deadline)):
		job.After = item.After
	}
}
