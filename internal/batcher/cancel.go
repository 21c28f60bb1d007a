package batcher

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/rs/zerolog"

	"github.com/emend/emend/budget/spend"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair/openai"
)

// EndCancelled does a worker's part for those of a task's batches that have been cancelled and have no owner,
// until they are gone or ctx ends. It returns how many are left. Provider is [Worker.Provider].
func EndCancelled(
	ctx context.Context, s *store.Store, task string, provider func(store.Batch) *openai.Batches,
) (left int, _ error) {
	b := New(Config{
		Worker: command{task, provider}, WorkerID: rand.Text(), Store: s, Log: new(zerolog.Nop()),
		Spend: spend.NewTracker(spend.Caps{}, nil, ""), Waits: ctx, Steps: ctx,
	})
	cancelled := func() ([]store.Batch, error) {
		records, err := s.Batches.List(context.WithoutCancel(ctx), task)
		return slices.DeleteFunc(records, func(b store.Batch) bool { return !b.Cancel }), err
	}
	records, err := cancelled()
	if err != nil {
		return 0, err
	}
	b.review(records)
	b.running.Wait()
	records, err = cancelled()
	return len(records), err
}

// command is the [Worker] of a command that takes no jobs.
type command struct {
	task     string
	provider func(store.Batch) *openai.Batches
}

func (c command) Tasks() ([]string, bool)                { return []string{c.task}, false }
func (c command) Provider(b store.Batch) *openai.Batches { return c.provider(b) }
func (command) IsPaused(string) bool                     { return true }
func (command) HasAllJobs(string) bool                   { return true }

func (command) Persist(_ context.Context, _ string, op func() error, _ ...error) error { return op() }
