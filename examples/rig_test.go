// Package examples_test runs the examples, and holds the schemas in docs/schemas to what emend does.
package examples_test

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/repairtest"
	"github.com/emend/emend/repair/task"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is a real server and a scripted model. Its test ends by holding every stored outcome to its schema.
type rig struct {
	t      *testing.T
	ctx    context.Context
	server *natstest.Server
	store  *store.Store
	model  *repairtest.Model

	// reuses leaves reuse on. Without it, a test can count the calls for equal inputs.
	reuses bool
}

func newRig(t *testing.T, answer func(repairtest.Call) repairtest.Turn) *rig {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	r := &rig{t: t, ctx: ctx, server: natstest.Start(t), model: repairtest.Func(answer)}
	r.store = r.server.Store()
	t.Cleanup(func() { r.stored(wire.AnyKind, "*") })
	return r
}

// work runs a worker in this process, and returns the error with which it would not start.
func (r *rig) work(taskFiles ...string) (stop func(), err error) {
	r.t.Helper()
	env := task.Env{Model: func(string) (repair.Model, error) { return r.model, nil }}
	tasks, err := config.LoadTasks(taskFiles, env)
	check(r.t, err)
	for _, t := range tasks {
		if !r.reuses {
			t.Definition.Reuse = new(false)
		}
	}
	w, nc := consumer.New(consumer.Config{}), r.server.Connect()
	check(r.t, w.SetTasks(env, tasks...))

	ctx, cancel := context.WithCancel(r.ctx)
	ended := make(chan error, 1)
	go func() { ended <- w.Run(ctx, nc) }()
	select {
	case err := <-ended:
		cancel()
		return nil, err
	case <-w.Ready():
	}
	stop = sync.OnceFunc(func() {
		cancel()
		check(r.t, <-ended)
	})
	r.t.Cleanup(stop)
	return stop, nil
}

func (r *rig) publish(subject, body string) {
	r.t.Helper()
	_, err := natstest.JetStream(r.store).Publish(r.ctx, subject, []byte(body))
	check(r.t, err)
}

// watchJobs ends the test by holding every job that was published to its schema.
func (r *rig) watchJobs() {
	nc := r.server.Connect()
	jobs := make(chan *nats.Msg, 100)
	_, err := nc.ChanSubscribe(r.store.Layout.Jobs("*"), jobs)
	check(r.t, err)
	check(r.t, nc.Flush())
	r.t.Cleanup(func() {
		if check(r.t, nc.Flush()); len(jobs) == 0 {
			r.t.Error("no job was published")
		}
		for len(jobs) > 0 {
			mustFit(r.t, "job", (<-jobs).Data)
		}
	})
}

// outcome waits until a job has one.
func (r *rig) outcome(task, id string) *wire.Outcome {
	r.t.Helper()
	var record *store.Record
	natstest.Eventually(r.t, "the outcome of "+task+" "+id, func() bool {
		record, _ = r.store.Outcomes.Current(r.ctx, task, wire.Key(id))
		return record != nil
	})
	o, err := r.store.Outcomes.Load(r.ctx, record)
	check(r.t, err)
	return o
}

// stored returns the outcomes of a kind, and holds them and their summaries to the schema.
func (r *rig) stored(kind wire.Kind, task string) (outcomes []*wire.Outcome) {
	r.t.Helper()
	scan := store.Scan{Subjects: []string{r.store.Layout.Outcomes(kind, task, "*")}}
	check(r.t, r.store.Outcomes.Scan(r.ctx, scan, func(record *store.Record) error {
		body, err := r.store.Outcomes.Body(r.ctx, record)
		check(r.t, err)
		mustFit(r.t, "outcome", record.Data)
		mustFit(r.t, "outcome", body)
		o, err := wire.DecodeOutcome(body)
		outcomes = append(outcomes, o)
		return err
	}))
	return outcomes
}

// settle waits until a consumer has acknowledged all there is. Its count of pending
// messages would not tell, since the server raises that some time after a publish.
func (r *rig) settle(stream, name string) {
	r.t.Helper()
	source, err := natstest.JetStream(r.store).Stream(r.ctx, stream)
	check(r.t, err)
	natstest.Eventually(r.t, "consumer "+name+" to catch up", func() bool {
		c, err := source.Consumer(r.ctx, name)
		if err != nil {
			return false
		}
		info := c.CachedInfo()
		last, err := source.GetLastMsgForSubject(r.ctx, cmp.Or(info.Config.FilterSubject, ">"))
		hasAll := errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && info.Delivered.Stream >= last.Sequence
		return hasAll && info.NumAckPending == 0
	})
}

// write makes a file that ends with the test.
func write(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func (r *rig) wantCalls(want int) {
	r.t.Helper()
	if got := len(r.model.Calls()); got != want {
		r.t.Errorf("the model was called %d times, want %d", got, want)
	}
}
