package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/budget"
)

// batchKey is followed by <task>.<name> in the state bucket.
const batchKey = "batch."

// Stage is how far a [Batch] has got.
type Stage string

// The stages, in their order.
const (
	// Gathering batches have their lines only in their owner's memory.
	Gathering Stage = "gathering"

	// Creating batches may or may not exist at the provider.
	Creating Stage = "creating"

	// Running batches exist at the provider.
	Running Stage = "running"

	// Abandoned batches were never created, and never will be. Their jobs have yet to be told.
	Abandoned Stage = "abandoned"

	// Delivered batches have told all their jobs, and have only files left to delete.
	Delivered Stage = "delivered"
)

// Batch is the record of a provider's batch, from its first line until its files are deleted.
// Its lines are in the checkpoints of their jobs.
type Batch struct {
	Name  string `json:"name"`
	Task  string `json:"task"`
	Model string `json:"model"`
	Stage Stage  `json:"stage"`

	// Endpoint names the provider's account, and holds no secret.
	Endpoint string `json:"endpoint,omitzero"`

	// Owner is the worker that sees it through. Any other takes over once that one is gone.
	Owner string `json:"owner,omitzero"`

	// Cancel asks the owner to end it early.
	Cancel bool `json:"cancel,omitzero"`

	// Since is when it began to gather, and later when it was sent.
	Since time.Time `json:"since"`

	// Lines, and their input Tokens and Worst case, are set when it is sent. Done counts those that have run.
	Lines  int           `json:"lines"`
	Done   int           `json:"done"`
	Tokens int64         `json:"tokens,omitzero"`
	Worst  budget.Amount `json:"worst,omitzero"`

	// ID, Status and the files are the provider's.
	ID          string   `json:"id,omitzero"`
	Status      string   `json:"status,omitzero"`
	InputFile   string   `json:"input_file,omitzero"`
	ResultFiles []string `json:"result_files,omitempty"`
}

// IsSent reports whether the provider may be at work on the batch.
func (b Batch) IsSent() bool { return b.Stage == Creating || b.Stage == Running }

// Sent returns those of the batches that the provider may be at work on.
func Sent(batches []Batch) []Batch {
	return slices.DeleteFunc(batches, func(b Batch) bool { return !b.IsSent() })
}

// DescribeBatches says in a few words how far some batches have got, or "" if there are none.
func DescribeBatches(batches []Batch) string {
	var lines, done int
	for _, b := range batches {
		lines += b.Lines
		done += b.Done
	}
	switch len(batches) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("1 batch under way, %d of %d calls done", done, lines)
	}
	return fmt.Sprintf("%d batches under way, %d of %d calls done", len(batches), done, lines)
}

// BatchesInWords is [DescribeBatches] for the task.
func (t TaskStatus) BatchesInWords() string { return DescribeBatches(t.Batches) }

func (b Batch) key() string { return batchKey + b.Task + "." + b.Name }

// Batches keeps the records of the provider's batches that are under way.
type Batches struct {
	state       *State
	checkpoints *Checkpoints

	// turns keep the results for one job, which come side by side, from making each other write again.
	turns [1024]sync.Mutex

	// scanning is held while a [restScan] runs.
	scanning sync.Mutex

	// mu guards nextScans, which has by task the scan that has yet to begin.
	mu        sync.Mutex
	nextScans map[string]*restScan
}

// List returns the batches of a task, or with "" of all tasks, oldest first.
func (bs *Batches) List(ctx context.Context, task string) (all []Batch, _ error) {
	prefix := batchKey
	if task != "" {
		prefix += task + "."
	}
	err := bs.state.Each(ctx, prefix, func(_ string, value []byte) error {
		var b Batch
		if json.Unmarshal(value, &b) == nil { // or else it is a later version's
			all = append(all, b)
		}
		return nil
	})
	slices.SortFunc(all, func(a, b Batch) int { return a.Since.Compare(b.Since) })
	return all, err
}

// Exists reports whether a batch is still under way.
func (bs *Batches) Exists(ctx context.Context, task, name string) (bool, error) {
	_, err := bs.state.Get(ctx, Batch{Task: task, Name: name}.key())
	return err == nil, IgnoreMissing(err)
}

// Create stores a new record. It may be repeated.
func (bs *Batches) Create(ctx context.Context, b Batch) error {
	data, err := json.Marshal(&b)
	if err == nil {
		_, err = bs.state.create(ctx, b.key(), data)
	}
	return err
}

// Update changes the stored record of b by compare-and-set, and returns it. An
// error of change leaves the record as it is. One that is gone gives [ErrNotFound].
func (bs *Batches) Update(ctx context.Context, b Batch, change func(*Batch) error) (Batch, error) {
	for {
		m, err := bs.state.bucket.entry(ctx, b.key())
		if err != nil {
			return b, err
		}
		if len(m.Data) == 0 {
			return b, ErrNotFound
		}
		var stored Batch
		if err := json.Unmarshal(m.Data, &stored); err != nil {
			return b, fmt.Errorf("batch %s: %w", b.Name, err)
		}
		if err := change(&stored); err != nil {
			return b, err
		}
		err = bs.replace(ctx, m, stored)
		if err == nil {
			return stored, nil
		}
		if !isConflict(err) {
			return b, err
		}
	}
}

func (bs *Batches) replace(ctx context.Context, old *message, b Batch) error {
	data, err := json.Marshal(&b)
	if err != nil || slices.Equal(data, old.Data) {
		return err
	}
	_, err = bs.state.bucket.write(ctx, change{key: b.key(), value: data, ifRevision: &old.Seq})
	return err
}

// Drop deletes a record. One that a crash of the server brings back is seen through again, and finds no job.
func (bs *Batches) Drop(ctx context.Context, b Batch) error {
	_, err := bs.state.bucket.write(ctx, change{key: b.key(), ttl: expiryMarkerTTL})
	return err
}

// HasOwner reports whether the worker that owns a batch is running.
func (bs *Batches) HasOwner(ctx context.Context, b Batch) (bool, error) {
	if b.Owner == "" {
		return false, nil
	}
	_, err := bs.state.Get(ctx, WorkerKey+b.Owner)
	return err == nil, IgnoreMissing(err)
}

// updateAll changes the records of all of a task's batches.
func (bs *Batches) updateAll(ctx context.Context, task string, change func(*Batch)) error {
	all, err := bs.List(ctx, task)
	for _, b := range all {
		_, failed := bs.Update(ctx, b, func(b *Batch) error {
			change(b)
			return nil
		})
		err = errors.Join(err, IgnoreMissing(failed))
	}
	return err
}

// cancelAll has all of a task's batches ended early.
func (bs *Batches) cancelAll(ctx context.Context, task string) error {
	return bs.updateAll(ctx, task, func(b *Batch) { b.Cancel = true })
}

// disown frees the batches of a store that no worker is using, and unless keep is set has them ended early.
func (bs *Batches) disown(ctx context.Context, task string, keep bool) error {
	return bs.updateAll(ctx, task, func(b *Batch) {
		b.Owner = ""
		b.Cancel = b.Cancel || !keep
	})
}
