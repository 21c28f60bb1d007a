// Package learn keeps a task's examples in step with its reviewers' decisions.
//
// A job teaches for as long as its current outcome is an approval that passes the
// task's checks. The streams only say which job to look at: what is learnt always
// comes from reading its current outcome, so the order of events does not matter.
package learn

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/task"
)

const (
	// pollEvery is how often forgotten jobs are asked after.
	pollEvery = 500 * time.Millisecond

	// roundTime is how long it can take to notice that the outcomes stream has been made anew.
	roundTime = time.Minute

	// reloadEvery is how often all outcomes are read again, for deletions that were not made by a forget.
	reloadEvery = time.Hour

	// maxLoadWait is how long after a follower is made that jobs still wait for it to load.
	maxLoadWait = 30 * time.Second
)

// A Judge runs a task's checks on an approval.
type Judge func(context.Context, *repair.Task, repair.Input, *wire.Outcome) (repair.Verdict, error)

// Follower feeds one task's learner. It is safe for concurrent use.
type Follower struct {
	store   *store.Store
	learner *task.Learner
	task    *repair.Task
	judge   Judge

	loaded    chan struct{}
	waitUntil time.Time

	// What has been read: the outcomes up to position, and the forgotten jobs up to forgetPosition.
	position, forgetPosition uint64
	loadedAt                 time.Time

	// refreshing is held from reading a job's outcome until it is learnt, so that an older one never comes last.
	refreshing sync.Mutex

	// mu guards cases and forgotten, which are by the job's key.
	mu        sync.RWMutex
	cases     map[string]learnt
	forgotten map[string]bool
}

// learnt is a case's id, with the sequence of its approval; zero for a case from the task's file.
type learnt struct {
	id  string
	seq uint64
}

// NewFollower returns a follower for a task that has a learner. It starts nothing.
func NewFollower(s *store.Store, t *task.Task, judge Judge) *Follower {
	f := &Follower{
		store: s, learner: t.Learner, task: t.Local(), judge: judge,
		loaded: make(chan struct{}), waitUntil: time.Now().Add(maxLoadWait),
		cases: map[string]learnt{}, forgotten: map[string]bool{},
	}
	for _, id := range t.Learner.IDs() {
		f.cases[wire.Key(id)] = learnt{id: id}
	}
	return f
}

// Await returns once the stored decisions are learnt, or have taken too long. It fails only if ctx ends.
func (f *Follower) Await(ctx context.Context) error {
	select {
	case <-f.loaded:
	case <-time.After(time.Until(f.waitUntil)):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// IsForgotten reports whether a neighbor's job has been forgotten, and not approved again.
func (f *Follower) IsForgotten(n repair.Neighbor) bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return len(f.forgotten) > 0 && f.forgotten[wire.Key(n.ID)]
}

// Follow learns for a while, or until ctx ends or the broker fails. Called again, it goes on where it stopped.
func (f *Follower) Follow(ctx context.Context) error {
	if err := f.store.MarkLearning(ctx, f.task.Name); err != nil {
		return err
	}
	last, err := f.store.Outcomes.LastSeq(ctx)
	if err != nil {
		return err
	}
	streamIsNew := last < f.position
	if streamIsNew || time.Since(f.loadedAt) > reloadEvery {
		if err := f.load(ctx, last); err != nil {
			return err
		}
	}
	round, cancel := context.WithTimeout(ctx, roundTime)
	defer cancel()
	g, ctx := errgroup.WithContext(round)
	g.Go(func() error { return f.followOutcomes(ctx) })
	g.Go(func() error { return f.followForgets(ctx) })
	if err := g.Wait(); round.Err() == nil {
		return err
	}
	return nil
}

// load learns what is stored, of which last is the newest outcome.
func (f *Follower) load(ctx context.Context, last uint64) error {
	f.forgetPosition = 0
	if _, err := f.readForgets(ctx); err != nil {
		return err
	}
	decided := map[string]uint64{}
	err := f.store.Outcomes.Scan(ctx, f.scan(), func(r *store.Record) error {
		if r.Seq > last {
			return store.ErrStop
		}
		if mayTeach(r) {
			decided[r.Key()] = r.Seq
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, key := range f.changed(decided) {
		if err := f.refresh(ctx, key); err != nil {
			return err
		}
	}
	if f.loadedAt.IsZero() {
		close(f.loaded)
	}
	f.loadedAt = time.Now()
	f.position = last
	return nil
}

// changed returns the keys whose stored decision is not the one that was learnt, the oldest first.
func (f *Follower) changed(decided map[string]uint64) []string {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for key, c := range f.cases {
		if seq := decided[key]; seq == c.seq {
			delete(decided, key)
		} else {
			decided[key] = seq
		}
	}
	return slices.SortedFunc(maps.Keys(decided), func(a, b string) int { return cmp.Compare(decided[a], decided[b]) })
}

func (f *Follower) scan() store.Scan {
	return store.Scan{Subjects: []string{f.store.Layout.Outcomes(wire.AnyKind, f.task.Name, "*")}, HeadersOnly: true}
}

// mayTeach reports whether an outcome is an approval, or puts an earlier value in doubt.
func mayTeach(r *store.Record) bool {
	reason := repair.Reason(r.Header.Get(wire.HeaderReason))
	return r.Status() == wire.StatusApproved || reason == wire.ReasonOutdated || reason == wire.ReasonReopened
}

func (f *Follower) followOutcomes(ctx context.Context) error {
	scan := f.scan()
	scan.From = f.position + 1
	scan.Follow = true
	return f.store.Outcomes.Scan(ctx, scan, func(r *store.Record) error {
		if key := r.Key(); mayTeach(r) || f.learnt(key).seq > 0 {
			if err := f.refresh(ctx, key); err != nil {
				return err
			}
		}
		f.position = r.Seq
		return nil
	})
}

func (f *Follower) followForgets(ctx context.Context) error {
	for {
		found, err := f.readForgets(ctx)
		if found && err == nil { // this worker may have saved an example since the forget took it out
			err = f.store.Checkpoints.DropNeighbors(ctx, f.task.Name, f.IsForgotten)
		}
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollEvery):
		}
	}
}

// readForgets unlearns the jobs that were forgotten since it last succeeded, and reports whether there were any.
func (f *Follower) readForgets(ctx context.Context) (found bool, _ error) {
	keys, next, err := f.store.Forgotten(ctx, f.task.Name, f.forgetPosition)
	if err != nil {
		return false, err
	}
	for _, key := range keys {
		f.refreshing.Lock()
		f.unlearn(key)
		f.mu.Lock()
		f.forgotten[key] = true
		f.mu.Unlock()
		f.refreshing.Unlock()
		if err := f.refresh(ctx, key); err != nil { // it may have been approved anew
			return false, err
		}
	}
	f.forgetPosition = next
	return len(keys) > 0, nil
}

func (f *Follower) learnt(key string) learnt {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.cases[key]
}

// refresh learns or unlearns a job, by its current outcome.
func (f *Follower) refresh(ctx context.Context, key string) error {
	f.refreshing.Lock()
	defer f.refreshing.Unlock()
	o, seq, err := f.approval(ctx, key)
	if err != nil {
		return err
	}
	if o == nil || !f.teach(ctx, o) {
		f.unlearn(key)
		return ctx.Err()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cases[key] = learnt{id: o.ID, seq: seq}
	delete(f.forgotten, key)
	return nil
}

// approval returns a job's current outcome if that is an approval with its input, and otherwise nil.
func (f *Follower) approval(ctx context.Context, key string) (_ *wire.Outcome, seq uint64, _ error) {
	r, err := f.store.Outcomes.Current(ctx, f.task.Name, key)
	if err != nil || r.Status() != wire.StatusApproved {
		return nil, 0, store.IgnoreMissing(err)
	}
	body, err := f.store.Outcomes.Body(ctx, r)
	if err != nil {
		return nil, 0, store.IgnoreMissing(err)
	}
	o, _ := wire.DecodeOutcome(body) // one that cannot be read must not keep back the others
	if o == nil || o.Job == nil || o.Reused != "" {
		return nil, 0, nil
	}
	return o, r.Seq, nil
}

// teach adds an approval to the learner, and reports false if it is unfit to be an example today.
func (f *Follower) teach(ctx context.Context, o *wire.Outcome) bool {
	if !o.Job.IsRead() {
		return false
	}
	input := o.Job.Document()
	verdict, err := f.judge(ctx, f.task, input, o)
	if err != nil || len(verdict.Problems) > 0 {
		return false
	}
	return f.learner.Add(task.Case{ID: o.ID, Input: input, Value: o.Value, Meta: o.Meta})
}

func (f *Follower) unlearn(key string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if c, known := f.cases[key]; known {
		f.learner.Remove(c.id)
		delete(f.cases, key)
	}
}
