package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

// markKey, with a task's name, is the state key of its mark.
const markKey = "run."

// mark says that a task's outcomes after a sequence were made by one task and model.
type mark struct {
	Identity string `json:"identity"`
	Stale    uint64 `json:"stale"`

	// Checked is the sequence up to which no other worker's outcome is in force.
	Checked uint64 `json:"checked"`
}

// Maker is all that answers depend on besides the row.
type Maker struct {
	Task, Version string

	// Models has the names of the models that the task may call, and Settings a digest of how they are called.
	Models   []string
	Settings string
}

// made says whether an outcome could be its own.
func (m *Maker) made(o *wire.Outcome) bool {
	return cmp.Or(o.TaskVersion, m.Version) == m.Version &&
		!slices.ContainsFunc(o.History, func(a repair.Attempt) bool { return !slices.Contains(m.Models, a.Model) })
}

// resumption is what a run knows of the runs before it.
type resumption struct {
	store *store.Store
	task  string

	// open holds each review item's budget and deadline, and its sequence as After.
	open map[wire.ID]*wire.Job

	// retries are the jobs that a reviewer has sent again.
	retries map[wire.ID]*wire.Job

	// foreign has the sequences of outcomes that `emend serve` made in the store with another task or model.
	foreign map[wire.ID]uint64

	// seen has the start of the fingerprint that each id first came with.
	seen map[[16]byte][12]byte
}

// Resume prepares a store that nobody else is using for a run of a task, before
// its worker starts. Under the plan, a row keeps its outcome only while neither
// it nor the maker has changed.
//
// What earlier runs left queued is dropped, since the rows that are still wanted
// come again, and go on from their checkpoints with no crash held against them.
func Resume(ctx context.Context, s *store.Store, maker Maker) (Plan, error) {
	task, identity := maker.Task, maker.Version+"-"+maker.Settings
	r := &resumption{
		store: s, task: task, open: map[wire.ID]*wire.Job{}, retries: map[wire.ID]*wire.Job{},
		foreign: map[wire.ID]uint64{}, seen: map[[16]byte][12]byte{},
	}
	m, err := r.mark(ctx)
	if err != nil {
		return Plan{}, err
	}
	changed := m.Identity != identity
	if m.Identity = identity; changed {
		m.Stale, err = s.Outcomes.LastSeq(ctx)
	} else {
		err = errors.Join(r.readReviews(ctx), r.findForeign(ctx, &maker, &m))
	}
	if err == nil {
		err = errors.Join(s.Cleanup.ResetQueue(ctx, task, !changed), s.State.Drop(ctx, store.PauseKey+task))
	}
	for _, job := range r.retries {
		err = errors.Join(err, s.Queue.Enqueue(ctx, task, job))
	}
	if err != nil {
		return Plan{}, err
	}
	data, err := json.Marshal(&m)
	if err != nil {
		return Plan{}, err
	}
	return Plan{Task: task, Options: client.Options{Stale: m.Stale, Replace: true}, adjust: r.adjust}, s.State.Put(ctx, markKey+task, data, 0)
}

// ErrNotARun reports a store that holds a task's jobs but was not made by a run.
var ErrNotARun = errors.New("it holds work that `emend run` did not put there")

func (r *resumption) mark(ctx context.Context) (m mark, err error) {
	data, err := r.store.State.Get(ctx, markKey+r.task)
	if err == nil {
		return m, json.Unmarshal(data, &m)
	} else if !errors.Is(err, store.ErrNotFound) {
		return m, err
	}
	queued, err := r.store.Queue.Counts(ctx)
	if err != nil {
		return m, err
	}
	answered, err := r.store.Outcomes.Count(ctx, r.store.Layout.Outcomes(wire.AnyShelf, r.task, "*"))
	if queued[r.task]+answered > 0 {
		err = fmt.Errorf("%w, for task %s", ErrNotARun, r.task)
	}
	return m, err
}

// findForeign reads the outcomes that are new since the last run began. What follows a reviewer's decision stands.
func (r *resumption) findForeign(ctx context.Context, maker *Maker, m *mark) error {
	last := max(m.Stale, m.Checked)
	scan := store.Scan{Subjects: []string{r.store.Layout.Outcomes(wire.AnyShelf, r.task, "*")}, From: last + 1}
	err := r.store.Outcomes.Scan(ctx, scan, func(item *store.Record) error {
		last = item.Seq
		o, err := r.store.Outcomes.Load(ctx, item)
		switch {
		case errors.Is(err, store.ErrNotFound): // a large outcome that has been replaced
			return nil
		case err != nil || o.Key != wire.Key(o.ID):
		case o.Decision != nil || maker.made(o):
			delete(r.foreign, wire.ID(o.ID))
		default:
			r.foreign[wire.ID(o.ID)] = item.Seq
		}
		return err
	})
	if len(r.foreign) == 0 {
		m.Checked = last
	}
	return err
}

func (r *resumption) readReviews(ctx context.Context) error {
	s := r.store
	err := s.Outcomes.Scan(ctx, store.Scan{Subjects: []string{s.Layout.Outcomes(wire.Review, r.task, "*")}}, func(item *store.Record) error {
		o, err := s.Outcomes.Load(ctx, item)
		if err == nil && o.Job != nil && o.Key == wire.Key(o.ID) {
			r.open[o.Job.ID] = &wire.Job{After: item.Seq, Budget: o.Job.Budget, Deadline: o.Job.Deadline, Retry: o.Decision}
		}
		return err
	})
	if err != nil || len(r.open) == 0 {
		return err
	}
	return s.Queue.Each(ctx, r.task, func(_ uint64, msg *nats.Msg) error {
		job, err := wire.DecodeJob(msg.Data)
		if err == nil && job.Ref != nil && job.After > 0 {
			job, err = s.Queue.Fetch(ctx, r.task, job)
		}
		if err == nil && job.Retry != nil && r.open[job.ID] != nil && r.open[job.ID].After == job.After {
			r.retries[job.ID] = job
		}
		return nil // what is not a job is dropped with the rest
	})
}

// adjust gives a row whose id was taken by another input an id of its own. It has a foreign
// outcome done anew, and a fallback if a reviewer asked for that or its row has other terms now.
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
	default:
		job.After = r.foreign[job.ID]
	}
}
