// Package reviewtest gives tests a review queue that a real worker fills.
package reviewtest

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/repairtest"
	"github.com/emend/emend/repair/task"
)

// Rig is a real broker with a desk, and a worker whose two models are scripted.
type Rig struct {
	testing.TB
	Server *natstest.Server
	Store  *store.Store

	// Desk has no tasks of its own, and so uses those that the worker has stored.
	Desk *review.Desk

	// Fast is the default model, and Strong is named "strong" and takes images.
	Fast, Strong *repairtest.Model

	// Amend, unless nil, changes each task of a worker that is started.
	Amend func(*task.Task)

	// Stop ends the worker.
	Stop func()

	turns sync.Map
}

// Start starts a rig whose worker has the given task files.
func Start(t testing.TB, tasks ...string) *Rig {
	r := &Rig{TB: t, Server: natstest.Start(t)}
	r.Store = r.Server.Store()
	models := func() []string { return []string{"fast", "strong"} }
	r.Desk = review.NewDesk(r.Store, review.Config{Models: models, Model: r.named, Ceiling: budget.DefaultCeiling()})
	r.Fast, r.Strong = r.model("fast"), r.model("strong")
	r.Work(tasks...)
	return r
}

func (r *Rig) model(name string) *repairtest.Model {
	m := repairtest.Func(func(c repairtest.Call) repairtest.Turn {
		document := c.Input()
		if turn, ok := r.turns.Load(document); ok {
			return turn.(repairtest.Turn)
		}
		return repairtest.Turn{Text: document}
	})
	m.Name = name
	m.Vision = name == "strong"
	m.Price = &budget.Price{Input: budget.Dollar / 4, Output: budget.Dollar}
	return m
}

func (r *Rig) named(name string) (repair.Model, error) {
	if name == "strong" {
		return r.Strong, nil
	}
	return r.Fast, nil
}

// Answer scripts the reply to a document. Without that, the reply is the document.
func (r *Rig) Answer(document string, turn repairtest.Turn) { r.turns.Store(document, turn) }

// Work starts a worker.
func (r *Rig) Work(files ...string) {
	r.Helper()
	env := review.Env(r.Store)
	env.Model = r.named
	var tasks []*task.Task
	for _, file := range files {
		t, err := task.Parse("test.yaml", []byte(file), env)
		r.Must(err)
		t.Definition.Reuse = new(false) // tests make many items of one document, after approving some
		if r.Amend != nil {
			r.Amend(t)
		}
		tasks = append(tasks, t)
	}
	worker := consumer.New(consumer.Config{})
	nc := r.Server.Connect()
	r.Must(worker.SetTasks(env, tasks...))
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- worker.Run(ctx, nc) }()
	select {
	case <-worker.Ready():
	case err := <-ended:
		r.Fatalf("the worker did not start: %v", err)
	}
	r.Stop = sync.OnceFunc(func() {
		stop()
		worker.Abort()
		if err := <-ended; err != nil {
			r.Logf("the worker ended with: %v", err)
		}
	})
	r.Cleanup(r.Stop)
}

// Must fails the test on an error.
func (r *Rig) Must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// Send publishes a message as any producer would, and waits until all jobs are answered.
func (r *Rig) Send(task, message string) {
	r.Helper()
	_, err := natstest.JetStream(r.Store).Publish(r.Context(), r.Store.Layout.Jobs(task), []byte(message))
	r.Must(err)
	r.Drain()
}

// SendJob is [Rig.Send] for a job of any size.
func (r *Rig) SendJob(task string, job wire.Job) {
	r.Helper()
	r.Must(r.Store.Queue.Enqueue(r.Context(), task, &job))
	r.Drain()
}

// Drain waits until all jobs are answered.
func (r *Rig) Drain() {
	r.Helper()
	natstest.Eventually(r, "an empty queue", func() bool {
		queued, err := r.Store.Queue.Counts(r.Context())
		return err == nil && len(queued) == 0
	})
}

// Fallback runs a job whose model keeps giving one reply, and returns its review item.
func (r *Rig) Fallback(task, id, document, reply string) *review.Item {
	r.Helper()
	r.Answer(document, repairtest.Turn{Text: reply})
	job := &wire.Job{ID: wire.ID(id), Input: wire.Text(document), Meta: []byte(`{"batch":7}`)}
	r.Must(r.Store.Queue.Enqueue(r.Context(), task, job))
	r.Drain()
	return r.Item(task, id)
}

// Item returns an open item.
func (r *Rig) Item(task, idOrKey string) *review.Item {
	r.Helper()
	it, err := r.Desk.Find(r.Context(), task, idOrKey)
	r.Must(err)
	return it
}

// Record returns a job's current outcome as it is stored.
func (r *Rig) Record(task, idOrKey string) *store.Record {
	r.Helper()
	record, err := r.Store.Outcomes.Find(r.Context(), task, idOrKey)
	r.Must(err)
	return record
}

// Outcome returns a job's current outcome.
func (r *Rig) Outcome(task, idOrKey string) *wire.Outcome {
	r.Helper()
	o, err := r.Store.Outcomes.Load(r.Context(), r.Record(task, idOrKey))
	r.Must(err)
	return o
}

// Copy stores n copies of an item, under the ids copy-0 and onward, much faster than a worker could.
func (r *Rig) Copy(it *review.Item, n int) {
	r.Helper()
	for i := range n {
		o, job := *it.Outcome, *it.Job
		o.ID = fmt.Sprint("copy-", i)
		o.Key = wire.Key(o.ID)
		job.ID = wire.ID(o.ID)
		o.Job = &job
		draft, err := r.Store.Outcomes.Draft(r.Context(), &o, nil, false)
		r.Must(err)
		r.Must(r.Store.Outcomes.Write(r.Context(), draft, 0))
	}
}
