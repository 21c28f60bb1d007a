package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/engine"
	"github.com/emend/emend/internal/store"
)

// showBatches returns what shows a provider's batches: on the bar, or else with a line for each new one.
func (a *app) showBatches() func([]store.Batch) {
	told := map[string]bool{}
	return func(batches []store.Batch) {
		bar := a.progress.Load()
		for _, b := range batches {
			if len(told) == 0 {
				if bar != nil {
					bar.clear()
				}
				a.say("A batch can take a day. You can stop with Ctrl-C: the same command collects the results.")
			}
			if !told[b.Name] && bar == nil {
				a.say("Waiting for a batch of %s to %s.", plural(b.Lines, "call"), b.Model)
			}
			told[b.Name] = true
		}
		if bar != nil && len(told) > 0 {
			bar.describe(&bar.batches, store.DescribeBatches(batches))
		}
	}
}

// tellOfBatchesLeft follows a run that has stopped early.
func (r *fileRun) tellOfBatchesLeft(ctx context.Context) {
	s := r.engine.Store()
	if s == nil {
		return
	}
	batches, _ := s.Batches.List(context.WithoutCancel(ctx), r.engine.Task.Name) // the next run finds them anyway
	if sent := store.Sent(batches); len(sent) > 0 {
		r.say("The provider goes on meanwhile: %s.", store.DescribeBatches(sent))
	}
}

// describeBatches has a line break and a line for each of a task's newest batches, after one for all.
func describeBatches(t store.TaskStatus) (text string) {
	const shown = 10
	if len(t.Batches) == 0 {
		return ""
	}
	text = "\n" + t.Task + ": " + t.BatchesInWords()
	for _, b := range t.Batches[max(len(t.Batches)-shown, 0):] {
		text += "\n  " + oneLine(fmt.Sprintf("%s to %s: %s, %d of %d, sent %v ago", cmp.Or(b.ID, b.Name), b.Model,
			cmp.Or(b.Status, string(b.Stage)), b.Done, b.Lines, time.Since(b.Since).Round(time.Second)))
	}
	return text
}

// endCancelledBatches follows a cancel or a forget.
func (a *app) endCancelledBatches(ctx context.Context, cfg *config.Config, s *store.Store, task string) error {
	left, err := engine.EndCancelledBatches(ctx, cfg, s, task)
	if left > 0 {
		a.say("Batches that have yet to end at the provider: %d. "+
			"A worker or run of the task sees to that, and deletes their files.", left)
	}
	return err
}
