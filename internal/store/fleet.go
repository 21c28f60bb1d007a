package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/consumer/wire"
)

// Fleet steers the workers, and tells what they are doing.
type Fleet struct {
	*broker
	queue    *Queue
	outcomes *Outcomes
	state    *State
	embedded *Embedded
}

// Hold says why work waits.
type Hold struct {
	// Cause is a word from a small fixed set, such as "rate_limit" or "paused".
	Cause string `json:"cause"`

	// Cure says what is wrong and what to do, if anything.
	Cure  string    `json:"cure,omitzero"`
	Model string    `json:"model,omitzero"`
	Since time.Time `json:"since"`
	Until time.Time `json:"until,omitzero"`

	// Detail is the provider's own words, without the document or the key.
	Detail string `json:"detail,omitzero"`

	// Lasting says that it will not clear soon by itself.
	Lasting bool `json:"lasting,omitzero"`
}

// Pause stops a task on every worker until it is resumed.
type Pause struct {
	Hold

	// Version, unless empty, limits the pause to one version of the task.
	Version string `json:"version,omitzero"`
}

// Presence is what a running worker says of itself.
type Presence struct {
	Tasks map[string]TaskPresence `json:"tasks"`
}

// TaskPresence is one worker's part in a task.
type TaskPresence struct {
	Version string `json:"version,omitzero"`
	Running int    `json:"running,omitzero"`
	Waiting int    `json:"waiting,omitzero"`
	Holds   []Hold `json:"holds,omitempty"`

	// Source names a stream that the task reads besides its queue.
	Source string `json:"source,omitzero"`
}

// TaskStatus is a task across the fleet.
type TaskStatus struct {
	Task string `json:"task"`

	// Queued jobs wait in the stream; Waiting ones, in a worker.
	Queued  uint64 `json:"queued"`
	Running uint64 `json:"running"`
	Waiting uint64 `json:"waiting"`
	Review  uint64 `json:"review"`
	Workers int    `json:"workers"`
	Paused  bool   `json:"paused"`
	Holds   []Hold `json:"holds"`

	version, source string
}

// Pause stops a task.
func (fl *Fleet) Pause(ctx context.Context, task string, p Pause) error {
	if err := wire.ValidTask(task); err != nil {
		return err
	}
	data, err := json.Marshal(&p)
	if err != nil {
		return err
	}
	return fl.state.Put(ctx, PauseKey+task, data, 0)
}

// Resume lifts a task's pause, unless task is empty, and has all workers try their models again now.
func (fl *Fleet) Resume(ctx context.Context, task string) error {
	if task != "" {
		if err := wire.ValidTask(task); err != nil {
			return err
		}
		if err := fl.state.Drop(ctx, PauseKey+task); err != nil {
			return err
		}
	}
	return fl.state.Put(ctx, ResumeKey, []byte(time.Now().Format(time.RFC3339Nano)), time.Minute)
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
	if !slices.ContainsFunc(t.Holds, func(have Hold) bool { return have.Cause == h.Cause && have.Model == h.Model }) {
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
			t.version, t.source = part.Version, part.Source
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
		if t := f.of(task); p.Version == "" || t.Workers == 0 || p.Version == t.version {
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
		t.addHoldFromOutside(disk, t.Queued+t.Running+t.Waiting > 0)
		if task != wire.InlineTask || t.Queued+t.Running+t.Waiting+t.Review > 0 || t.Paused {
			all = append(all, *t)
		}
	}
	return all, nil
}

// count settles a task's numbers. The broker's are exact, while the workers'
// reports are seconds old, and only tell running from waiting.
func (fl *Fleet) count(ctx context.Context, t *TaskStatus, unanswered, taken uint64) (err error) {
	if t.source != "" {
		if c, err := fl.js.Consumer(ctx, t.source, fl.sourceConsumer(t.Task)); err == nil {
			taken += uint64(c.CachedInfo().NumAckPending)
			unanswered += uint64(c.CachedInfo().NumAckPending) + c.CachedInfo().NumPending
		}
	}
	if taken = min(taken, unanswered); t.Paused || t.Workers == 0 {
		taken = min(taken, t.Running+t.Waiting) // the rest were handed back
	}
	t.Waiting = min(t.Waiting, taken)
	t.Running, t.Queued = taken-t.Waiting, unanswered-taken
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

// HasWorker reports whether a running worker knows a task.
func (fl *Fleet) HasWorker(ctx context.Context, task string) (bool, error) {
	f, err := fl.workers(ctx)
	if err != nil {
		return false, err
	}
	return f.of(task).Workers > 0, nil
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
