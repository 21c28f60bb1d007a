package config_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/repairtest"
	"github.com/emend/emend/repair/task"
)

// work runs a worker for the task "count", whose model gives the turns.
func (s site) work(st *store.Store, turns ...repairtest.Turn) *consumer.Worker {
	w, model := consumer.New(consumer.Config{Layout: st.Layout}), repairtest.Script(turns...)
	env := task.Env{Model: func(string) (repair.Model, error) { return model, nil }}
	if err := w.SetTasks(env, must(task.Parse("count.yaml", []byte("{name: count, schema: {type: integer}}"), env))); err != nil {
		s.Fatal(err)
	}
	ended := make(chan error, 1)
	go func() { ended <- w.Run(s.Context(), st.Conn()) }()
	select {
	case <-w.Ready():
	case err := <-ended:
		s.Fatal(err)
	}
	s.Cleanup(func() {
		if err := <-ended; err != nil {
			s.Error(err)
		}
	})
	return w
}

// ask submits a job and waits for its outcome.
func (s site) ask(st *store.Store, job wire.Job) *wire.Outcome {
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	c := must(client.New(ctx, st.Conn(), st.Layout))
	return must(c.Wait(ctx, must(c.Submit(ctx, "count", job))))
}

// The leaf node has a JetStream of its own, where nothing must land.
func TestDomainThroughLeafNode(t *testing.T) {
	s, ctx, port := newSite(t), t.Context(), natstest.FreeAddress(t)
	hub := s.serve(s.jetStream("hub") + fmt.Sprintf("server_name: hub\nleafnodes {listen: %q}", port))
	leaf := s.serve(s.jetStream("edge") + fmt.Sprintf("server_name: edge\nleafnodes {remotes: [{url: \"nats://%s\"}]}", port))
	var st *store.Store
	natstest.Eventually(t, "the leaf node to reach the hub", func() bool {
		st, _ = s.open(leaf.ClientURL(), "domain: hub")
		return st != nil
	})
	w := s.work(st, repairtest.Turn{Text: "many"}, repairtest.Turn{Text: "7"})

	meta := wire.Text(strings.Repeat("large ", 400_000))
	if o := s.ask(st, wire.Job{Input: wire.Text("seven"), Meta: meta}); o.Status != repair.Repaired || string(o.Meta) != string(meta) {
		t.Errorf("a large job that needs a checkpoint ends as %s, with %d bytes of meta", o.Status, len(o.Meta))
	}
	if err := st.Fleet.Pause(ctx, "count", store.Pause{Hold: store.Hold{Cause: "paused"}}); err != nil {
		t.Fatal(err)
	}
	natstest.Eventually(t, "the worker to pause", func() bool { return len(w.Holds()["count"]) == 1 })
	if status := must(st.Fleet.Status(ctx)); len(status) != 1 || status[0].Workers != 1 || !status[0].Paused {
		t.Errorf("status = %+v, want one paused worker", status)
	}
	if err := errors.Join(st.Fleet.Resume(ctx, "count"), st.Cleanup.Sweep(ctx, time.Now())); err != nil {
		t.Fatal(err)
	}
	natstest.Eventually(t, "the worker to resume, and the checkpoint to go", func() bool {
		return len(w.Holds()) == 0 && len(must(st.Checkpoints.Keys(ctx, ">"))) == 0
	})
	if atHub, atLeaf := must(hub.Jsz(nil)).Streams, must(leaf.Jsz(nil)).Streams; atHub != 5 || atLeaf != 0 {
		t.Errorf("the hub has %d streams and the leaf node %d, want 5 and 0", atHub, atLeaf)
	}
	if _, err := s.open(leaf.ClientURL(), "domain: elsewhere"); !errors.Is(err, store.ErrUnfit) || !strings.Contains(err.Error(), "nats.domain") {
		t.Errorf("an unknown domain gives %v", err)
	}
}

func TestPrefixesShareAnAccount(t *testing.T) {
	s := newSite(t)
	url := s.serve(s.jetStream("")).ClientURL()
	first, second := must(s.open(url, "")), must(s.open(url, "prefix: emend_jobs"))
	s.work(first, repairtest.Turn{Text: "1"})
	s.work(second, repairtest.Turn{Text: "2"})
	job := wire.Job{ID: "same", Input: wire.Text("same")}

	if got := s.ask(first, job).Value; string(got) != "1" {
		t.Errorf("the first installation answers %s", got)
	}
	if err := first.Fleet.Pause(t.Context(), "count", store.Pause{}); err != nil {
		t.Fatal(err)
	}
	if got := s.ask(second, job).Value; string(got) != "2" {
		t.Errorf("the second installation answers %s", got)
	}
	must(second.Cleanup.Forget(t.Context(), "count", "same"))
	if string(s.ask(first, job).Value) != "1" {
		t.Error("forgetting a job in one installation does not leave the other's alone")
	}
}
