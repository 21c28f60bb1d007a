package consumer

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair/task"
)

const (
	presenceEvery = 2 * time.Second
	presenceTTL   = 15 * time.Second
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
	holds := w.Holds()
	p := store.Presence{Tasks: map[string]store.TaskPresence{}}
	for _, l := range w.laneList() {
		part := p.Tasks[l.feed.Task]
		part.Version = l.assignment.Load().version()
		part.Holds = holds[l.feed.Task]
		part.Source = cmp.Or(l.feed.Stream, part.Source)
		part.Running += l.countInHand()
		part.Waiting += int(l.waiting.Load())
		if l.feed.Stream == "" {
			part.Waiting += w.batcher.Unsent(l.feed.Task)
		}
		p.Tasks[l.feed.Task] = part
	}
	data, err := wire.Encode(&p)
	if err != nil || !w.store.Conn().IsConnected() {
		return
	}
	if err := w.store.State.Put(ctx, store.WorkerKey+w.id, data, presenceTTL); err != nil { // the next one follows soon
		w.failing.Store(true)
	}
}

// publishDefinitions lets reviewers check their edits without the task files.
func (w *Worker) publishDefinitions() {
	for _, l := range w.laneList() {
		t := l.assignment.Load().task
		if t == nil || l.feed.Stream != "" {
			continue
		}
		err := errors.Join(shareDefinition(w.pulling, w.store, t), shareChain(w.pulling, w.store, t))
		if err != nil && w.pulling.Err() == nil {
			w.log.Warn().Err(err).Str("task", t.Name).
				Msg("the task's definition could not be shared; reviewers need its file")
		}
	}
}

// shareDefinition keeps back a definition that is weaker than the task, or may be.
func shareDefinition(ctx context.Context, s *store.Store, t *task.Task) error {
	if !t.JudgesAsDefined() {
		return s.ShareDefinition(ctx, t.Name, store.Definition{InGo: true, Version: t.Version})
	}
	shared := t.Definition.Judging() // earlier versions refuse the other keys
	data, err := wire.Encode(&shared)
	if err != nil {
		return err
	}
	return s.ShareDefinition(ctx, t.Name, store.Definition{JSON: data})
}

// shareChain lets `stats` follow a task to those that it starts.
func shareChain(ctx context.Context, s *store.Store, t *task.Task) error {
	var next []string
	for _, then := range t.Definition.Then {
		next = append(next, then.Task)
	}
	return s.Chains.Share(ctx, t.Name, next)
}
