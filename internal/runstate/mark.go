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

// mark says that a task's work in a store is a run's, and what its outcomes do not say of themselves.
type mark struct {
	// Identity is the task's version and the models' settings in the last run.
	Identity string `json:"identity"`

	// Periods says under which settings the outcomes were made, oldest first.
	Periods []period `json:"periods,omitempty"`

	// Stale is where the only period begins in a mark that has no Periods.
	Stale uint64 `json:"stale,omitzero"`

	// FreshAfter is the last outcome from before a fresh run that has not finished.
	FreshAfter *uint64 `json:"fresh_after,omitzero"`

	// ReplacedAt is when a run was last told to replace decisions.
	ReplacedAt time.Time `json:"replaced_at,omitzero"`

	// Parked says that the last run's jobs have been taken off the queue.
	Parked bool `json:"parked,omitzero"`
}

// period is the outcomes that follow a sequence, up to the next period.
type period struct {
	Settings string `json:"settings"`
	After    uint64 `json:"after"`
}

func readMark(ctx context.Context, s *store.Store, task string) (*mark, error) {
	data, err := s.State.Get(ctx, store.RunKey+task)
	if err != nil {
		return nil, err
	}
	return decodeMark(data)
}

func decodeMark(data []byte) (*mark, error) {
	m := new(mark)
	if err := json.Unmarshal(data, m); err != nil {
		return nil, fmt.Errorf("the state of an earlier run cannot be read: %w", err)
	}
	if len(m.Periods) == 0 {
		_, settings, _ := strings.Cut(m.Identity, "-")
		m.Periods = []period{{Settings: settings, After: m.Stale}}
	}
	return m, nil
}

func (m *mark) save(ctx context.Context, s *store.Store, task string) error {
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return s.State.Put(ctx, store.RunKey+task, data, 0)
}

// settingsAt returns the settings under which the outcome at seq was made, or nothing if they are unknown.
func (m *mark) settingsAt(seq uint64) string {
	for _, p := range slices.Backward(m.Periods) {
		if seq > p.After {
			return p.Settings
		}
	}
	return ""
}

// begin notes a run whose outcomes will follow the sequence last.
// It reports whether the run goes on with the work of the one before.
func (m *mark) begin(maker Maker, fresh bool, last uint64) (resumes bool) {
	identity := maker.Task.Version + "-" + maker.Settings
	resumes = m.Identity == identity
	m.Identity = identity
	if m.settingsAt(last+1) != maker.Settings {
		m.Periods = append(m.Periods, period{Settings: maker.Settings, After: last})
	}
	switch {
	case !fresh:
		m.FreshAfter = nil
	case m.FreshAfter == nil:
		m.FreshAfter = &last
		return false
	}
	return resumes
}

// ErrNotARun reports a store that holds a task's jobs but was not made by a run.
var ErrNotARun = errors.New("it holds work that `emend run` did not put there")

// ownMark returns the folder's mark, or a new one if nobody has used the task there.
func (f *Folder) ownMark(ctx context.Context) (*mark, error) {
	task := f.config.Task
	m, err := readMark(ctx, f.store, task)
	if !errors.Is(err, store.ErrNotFound) {
		return m, err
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
	return new(mark), nil
}
