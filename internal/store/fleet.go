package store

import (
	"context"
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
	batches  *Batches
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

// NoteSurvival records, for an hour, that the worker behind a [Checkpoint.Writer] has outlived the loss of its job.
func (fl *Fleet) NoteSurvival(ctx context.Context, writer string) error {
	return fl.state.Put(ctx, SurvivalKey+wire.Key(writer), []byte("1"), time.Hour)
}

// HasSurvived reports whether there is such a note.
func (fl *Fleet) HasSurvived(ctx context.Context, writer string) (bool, error) {
	_, err := fl.state.Get(ctx, SurvivalKey+wire.Key(writer))
	return err == nil, IgnoreMissing(err)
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
