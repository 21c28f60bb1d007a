package consumer

import (
	"context"
	"time"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair/task"
)

const (
	presenceEvery = 2 * time.Second
	presenceTTL   = 15 * time.Second

	// Leftovers are rare, so they are looked for seldom, and only once nothing can still be about to use them.
	sweepEvery = time.Hour
	sweepAge   = time.Hour
)

// announce keeps the worker's entry in the fleet's state current, for `status`.
func (w *Worker) announce(ctx context.Context) {
	for {
		select {
		case <-time.After(presenceEvery):
		case <-w.report:
		case <-ctx.Done():
			last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
			defer cancel()
			_ = w.store.State.Drop(last, store.WorkerKey+w.id) // or else it expires
			return
		}
		w.publishPresence(ctx)
	}
}

func (w *Worker) publishPresence(ctx context.Context) {
	p, holds := store.Presence{Tasks: map[string]store.TaskPresence{}}, w.Holds()
	for _, l := range w.laneList() {
		part, waiting := p.Tasks[l.feed.Task], int(l.parked.Load())
		part.Version, part.Holds, part.Source = l.duty.Load().version(), holds[l.feed.Task], max(part.Source, l.feed.Stream)
		part.Running, part.Waiting = part.Running+max(l.inHand()-waiting, 0), part.Waiting+waiting
		p.Tasks[l.feed.Task] = part
	}
	if data, err := wire.Encode(&p); err == nil && w.store.Conn().IsConnected() {
		if w.store.State.Put(ctx, store.WorkerKey+w.id, data, presenceTTL) != nil { // the next one follows soon
			w.failing.Store(true)
		}
	}
}

// publishDefinitions lets reviewers check their edits without the task files.
func (w *Worker) publishDefinitions() {
	for _, l := range w.laneList() {
		t := l.duty.Load().task
		if t == nil || l.feed.Stream != "" {
			continue
		}
		err := shareDefinition(w.pulling, w.store, t)
		if err != nil && w.pulling.Err() == nil {
			w.log.Warn().Err(err).Str("task", t.Name).Msg("the task's definition could not be shared; reviewers need its file")
		}
	}
}

// shareDefinition keeps back a definition that is weaker than the task, or may be.
func shareDefinition(ctx context.Context, s *store.Store, t *task.Task) error {
	if !t.JudgesAsDefined() {
		return s.ShareDefinition(ctx, t.Name, store.Definition{InGo: true, Version: t.Version})
	}
	data, err := wire.Encode(&t.Definition)
	if err != nil {
		return err
	}
	return s.ShareDefinition(ctx, t.Name, store.Definition{JSON: data})
}

// tend replaces streams that are gone, writes decisions that wait for room, and sweeps up leftovers.
func (w *Worker) tend(ctx context.Context) {
	sweep := time.Now().Add(time.Minute)
	for sleep(ctx, 500*time.Millisecond) {
		if w.store.Conn().IsConnected() && w.failing.Swap(false) {
			w.restore(ctx)
		}
		for _, decision := range w.state.waitingDecisions() {
			_ = w.store.Reviews.FinishDecision(ctx, decision) // it stays until it is written
		}
		if time.Now().After(sweep) {
			if err := w.store.Cleanup.Sweep(ctx, time.Now().Add(-sweepAge)); err != nil && ctx.Err() == nil {
				w.warnTrouble("sweeping up", err)
			}
			sweep = time.Now().Add(sweepEvery)
		}
	}
}

func (w *Worker) restore(ctx context.Context) {
	made, err := w.store.Restore(ctx)
	if len(made) > 0 {
		w.log.Error().Strs("streams", made).Msg("these streams were gone, with all that they held, and have been made anew")
		w.publishDefinitions()
	}
	if err != nil && ctx.Err() == nil {
		w.warnTrouble("checking the streams", err)
	}
}
