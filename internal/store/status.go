package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/consumer/wire"
)

// TaskStatus is a task across the fleet.
type TaskStatus struct {
	Task string `json:"task"`

	// Queued jobs wait in the stream; Waiting ones, in a worker or for a batch.
	Queued  uint64 `json:"queued"`
	Running uint64 `json:"running"`
	Waiting uint64 `json:"waiting"`
	Review  uint64 `json:"review"`
	Workers int    `json:"workers"`
	Paused  bool   `json:"paused"`
	Holds   []Hold `json:"holds"`

	// Batches are those that a provider is at work on. Their jobs count as waiting.
	Batches []Batch `json:"batches,omitempty"`

	version, source string
}

type fleetStatus map[string]*TaskStatus

func (f fleetStatus) of(task string) *TaskStatus {
	if f[task] == nil {
		f[task] = &TaskStatus{Task: task, Holds: []Hold{}}
	}
	return f[task]
}

func (f fleetStatus) busyWith(task string) bool {
	t := f.of(task)
	return t.Workers > 0 && (!t.Paused || t.Running > 0)
}

func (t *TaskStatus) add(h Hold) {
	same := func(have Hold) bool { return have.Cause == h.Cause && have.Model == h.Model }
	if !slices.ContainsFunc(t.Holds, same) {
		t.Holds = append(t.Holds, h)
	}
}

// workers returns what the workers and the pauses say.
func (fl *Fleet) workers(ctx context.Context) (fleetStatus, error) {
	f := fleetStatus{}
	err := fl.state.Each(ctx, WorkerKey, func(_ string, value []byte) error {
		var p Presence
		err := json.Unmarshal(value, &p)
		for task, part := range p.Tasks {
			t := f.of(task)
			t.Workers++
			t.Running += uint64(part.Running)
			t.Waiting += uint64(part.Waiting)
			t.version = part.Version
			t.source = part.Source
			for _, h := range part.Holds {
				t.add(h)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return f, fl.state.Each(ctx, PauseKey, func(task string, value []byte) error {
		var p Pause
		err := json.Unmarshal(value, &p)
		t := f.of(task)
		inForce := p.Version == "" || t.Workers == 0 || p.Version == t.version
		if inForce {
			t.Paused = true
			t.add(p.Hold)
		}
		return err
	})
}

// Status returns every task that has a worker, a pause or queued jobs, by name.
func (fl *Fleet) Status(ctx context.Context) ([]TaskStatus, error) {
	f, err := fl.workers(ctx)
	if err != nil {
		return nil, err
	}
	queued, err := fl.queue.Counts(ctx)
	if err != nil {
		return nil, err
	}
	for task := range queued {
		f.of(task)
	}
	batches, err := fl.batches.List(ctx, "")
	if err != nil {
		return nil, err
	}
	for _, b := range Sent(batches) {
		t := f.of(b.Task)
		t.Batches = append(t.Batches, b)
		t.Waiting += uint64(b.Lines)
	}
	consumers := fl.queue.stream.ListConsumers(ctx)
	taken := map[string]uint64{}
	for c := range consumers.Info() {
		taken[f.of(c.Name).Task] = uint64(c.NumAckPending)
	}
	if err := consumers.Err(); err != nil {
		return nil, err
	}

	disk := fl.embedded.DiskHold(ctx)
	var all []TaskStatus
	for _, task := range slices.Sorted(maps.Keys(f)) {
		t := f[task]
		if err := fl.count(ctx, t, queued[task], taken[task]); err != nil {
			return nil, err
		}
		hasJobs := t.Queued+t.Running+t.Waiting > 0
		t.addHoldFromOutside(disk, hasJobs)
		inUse := hasJobs || len(t.Batches) > 0 || t.Review > 0 || t.Paused
		if inUse || task != wire.InlineTask {
			all = append(all, *t)
		}
	}
	return all, nil
}

// count settles a task's numbers. The broker's are exact, while the workers'
// reports are seconds old, and only tell running from waiting.
func (fl *Fleet) count(ctx context.Context, t *TaskStatus, unanswered, taken uint64) error {
	if t.source != "" {
		if c, err := fl.js.Consumer(ctx, t.source, fl.sourceConsumer(t.Task)); err == nil {
			taken += uint64(c.CachedInfo().NumAckPending)
			unanswered += uint64(c.CachedInfo().NumAckPending) + c.CachedInfo().NumPending
		}
	}
	taken = min(taken, unanswered)
	if len(t.Holds) > 0 || t.Workers == 0 {
		taken = min(taken, t.Running+t.Waiting) // the rest were handed back
	}
	t.Waiting = min(t.Waiting, taken)
	t.Running = taken - t.Waiting
	t.Queued = unanswered - taken
	if wire.ValidTask(t.Task) != nil {
		return nil
	}
	// Counting takes a consumer, which a task with no items is spared.
	oldest, err := fl.outcomes.OldestReview(ctx, t.Task)
	if !oldest.IsZero() {
		t.Review, err = fl.outcomes.Count(ctx, fl.layout.Outcomes(wire.Review, t.Task, "*"))
	}
	return err
}

// HasWorker reports whether a running worker knows a task, or may: on a full disk none can say so.
func (fl *Fleet) HasWorker(ctx context.Context, task string) (bool, error) {
	f, err := fl.workers(ctx)
	if err != nil {
		return false, err
	}
	return f.of(task).Workers > 0 || fl.embedded.DiskHold(ctx) != nil, nil
}

// Holds says why a task's jobs wait, if it has any. Unlike [Fleet.Status] it needs only a producer's rights.
func (fl *Fleet) Holds(ctx context.Context, task string) ([]Hold, error) {
	f, err := fl.workers(ctx)
	if err != nil {
		return nil, err
	}
	t := f.of(task)
	t.addHoldFromOutside(fl.embedded.DiskHold(ctx), true)
	return t.Holds, nil
}

// addHoldFromOutside adds the hold that no worker can report, if there is one.
func (t *TaskStatus) addHoldFromOutside(disk *Hold, hasJobs bool) {
	switch {
	case disk != nil: // workers cannot even say that they are there
		t.add(*disk)
	case t.Workers == 0 && hasJobs:
		t.add(noWorker())
	}
}

func noWorker() Hold {
	const cure = "no worker knows this task: start one that has its file, or cancel the jobs"
	return Hold{Cause: "no_worker", Cure: cure, Since: time.Now(), Lasting: true}
}
