package engine

import (
	"context"
	"time"

	"github.com/emend/emend/internal/batcher"
	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair/openai"
)

// batchWindow is the [jobfile.Plan.Window] with a provider's batches, where each window can take days.
const batchWindow = 128

// showBatches calls [Options.ShowBatches] until ctx ends, or it is clear that there are none to show.
func (e *Engine) showBatches(ctx context.Context, tasks []string) error {
	for e.options.ShowBatches != nil {
		batches, err := e.listBatches(ctx, tasks)
		if err == nil && len(batches) == 0 && !e.Config().UsesBatches() {
			e.options.ShowBatches(nil)
			break
		}
		if err == nil {
			e.options.ShowBatches(store.Sent(batches))
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(lookEvery):
		}
	}
	return nil
}

// cancelPatience is how long a command waits for a provider to end the batches that it has cancelled.
const cancelPatience = 15 * time.Second

// EndCancelledBatches follows a cancel or a forget. Workers see to their own batches. Those of a stopped
// worker or run are ended from here, if the config has their account. It returns how many are not yet gone.
func EndCancelledBatches(ctx context.Context, cfg *config.Config, s *store.Store, task string) (left int, _ error) {
	ctx, cancel := context.WithTimeout(ctx, cancelPatience)
	defer cancel()
	return batcher.EndCancelled(ctx, s, task, func(b store.Batch) *openai.Batches {
		return cfg.BatchesAt(b.Model, b.Endpoint)
	})
}

func (e *Engine) listBatches(ctx context.Context, tasks []string) (all []store.Batch, _ error) {
	for _, task := range tasks {
		batches, err := e.store.Batches.List(ctx, task)
		if err != nil {
			return nil, err
		}
		all = append(all, batches...)
	}
	return all, nil
}
