package consumer

import (
	"context"
	"slices"

	"github.com/emend/emend/internal/batcher"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/pace"
)

func (w *Worker) newBatcher() *batcher.Batcher {
	return batcher.New(batcher.Config{
		Worker: batcherView{w}, WorkerID: w.id, Store: w.store, Spend: w.fleet.Spend(), Log: w.log,
		Waits: w.pulling, Steps: w.working,
	})
}

// batcherView implements [batcher.Worker].
type batcherView struct{ w *Worker }

func usesBatches(m *pace.Model) bool { return m.InBatches() != nil }

func (v batcherView) Tasks() (names []string, anyUsesBatches bool) {
	for _, l := range v.w.laneList() {
		if l.feed.Stream == "" {
			names = append(names, l.feed.Task)
		}
		anyUsesBatches = anyUsesBatches || slices.ContainsFunc(l.assignment.Load().models, usesBatches)
	}
	return names, anyUsesBatches
}

func (v batcherView) Provider(b store.Batch) *openai.Batches {
	for _, l := range v.w.laneList() {
		if l.feed.Task == b.Task {
			return l.assignment.Load().batchesOf(b.Model)
		}
	}
	return nil
}

func (v batcherView) HasAllJobs(task string) bool {
	isBusy := func(l *lane) bool { return l.feed.Task == task && l.countInHand() > 0 }
	return v.w.cfg.OwnJobs && !slices.ContainsFunc(v.w.laneList(), isBusy)
}

func (v batcherView) IsPaused(task string) bool {
	return slices.ContainsFunc(v.w.laneList(), func(l *lane) bool {
		return l.feed.Task == task && v.w.state.pause(task, l.assignment.Load().version()) != nil
	})
}

func (v batcherView) Persist(ctx context.Context, what string, op func() error, final ...error) error {
	return v.w.persist(ctx, what, op, final...)
}
