package runstate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/internal/store"
)

// runInfo is what a folder remembers of a task's runs, beyond their outcomes. Only a run writes it,
// so work in a store without one is not a run's.
type runInfo struct {
	// Identity is the task's version and the models' settings in the last run.
	Identity string `json:"identity"`

	// Periods says under which settings the outcomes were made, oldest first.
	Periods []period `json:"periods,omitempty"`

	// Stale is where the only period begins if there are no Periods.
	Stale uint64 `json:"stale,omitzero"`

	// FreshAfter is the last outcome from before a fresh run that has not finished.
	FreshAfter *uint64 `json:"fresh_after,omitzero"`

	// ReplacedAt is when a run was last told to replace decisions.
	ReplacedAt time.Time `json:"replaced_at,omitzero"`

	// QueueCleared says that the last run's jobs have been taken off the queue.
	QueueCleared bool `json:"parked,omitzero"`
}

// period is the outcomes that follow a sequence, up to the next period.
type period struct {
	Settings string `json:"settings"`
	After    uint64 `json:"after"`
}

func readRunInfo(ctx context.Context, s *store.Store, task string) (*runInfo, error) {
	data, err := s.State.Get(ctx, store.RunKey+task)
	if err != nil {
		return nil, err
	}
	return decodeRunInfo(data)
}

func decodeRunInfo(data []byte) (*runInfo, error) {
	info := new(runInfo)
	if err := json.Unmarshal(data, info); err != nil {
		return nil, fmt.Errorf("the state of an earlier run cannot be read: %w", err)
	}
	if len(info.Periods) == 0 {
		_, settings, _ := strings.Cut(info.Identity, "-")
		info.Periods = []period{{Settings: settings, After: info.Stale}}
	}
	return info, nil
}

func (info *runInfo) save(ctx context.Context, s *store.Store, task string) error {
	data, err := json.Marshal(info)
	if err != nil {
		return err
	}
	return s.State.Put(ctx, store.RunKey+task, data, 0)
}

// settingsAt returns the settings under which the outcome at seq was made, or nothing if they are unknown.
func (info *runInfo) settingsAt(seq uint64) string {
	for _, p := range slices.Backward(info.Periods) {
		if seq > p.After {
			return p.Settings
		}
	}
	return ""
}

// begin notes a run whose outcomes will follow the sequence last.
// It reports whether the run goes on with the work of the one before.
func (info *runInfo) begin(setup Setup, fresh bool, last uint64) (resumes bool) {
	identity := setup.Task.Version + "-" + setup.Settings
	resumes = info.Identity == identity
	info.Identity = identity
	if info.settingsAt(last+1) != setup.Settings {
		info.Periods = append(info.Periods, period{Settings: setup.Settings, After: last})
	}
	switch {
	case !fresh:
		info.FreshAfter = nil
	case info.FreshAfter == nil:
		info.FreshAfter = &last
		return false
	}
	return resumes
}

// ErrNotARun reports a store that holds a task's jobs but was not made by a run.
var ErrNotARun = errors.New("it holds work that `emend run` did not put there")

// ownRunInfo returns the folder's runInfo, or a new one if nobody has used the task there.
func (f *Folder) ownRunInfo(ctx context.Context) (*runInfo, error) {
	task := f.config.Task
	info, err := readRunInfo(ctx, f.store, task)
	if !errors.Is(err, store.ErrNotFound) {
		return info, err
	}
	queued, err := f.store.Queue.Counts(ctx)
	if err != nil {
		return nil, err
	}
	answered, err := f.store.Outcomes.Count(ctx, f.outcomes())
	if err != nil {
		return nil, err
	}
	if queued[task]+answered > 0 {
		return nil, fmt.Errorf("%w, for task %s", ErrNotARun, task)
	}
	return new(runInfo), nil
}
