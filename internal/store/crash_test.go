package store_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

const stateStream, checkpointStream = "KV_EMEND_STATE", "KV_EMEND_CHECKPOINTS"

// stored counts a stream's messages on a subject, markers included.
func stored(t *testing.T, s *store.Store, name, subject string) int {
	t.Helper()
	stream, err := natstest.JetStream(s).Stream(t.Context(), name)
	noError(t, err)
	info, err := stream.Info(t.Context(), jetstream.WithSubjectFilter(subject))
	noError(t, err)
	return len(info.State.Subjects)
}

func awaitNone(t *testing.T, s *store.Store, name, subject string) {
	t.Helper()
	natstest.Eventually(t, subject+" to expire", func() bool { return stored(t, s, name, subject) == 0 })
}

// startWithState starts a server whose expiry markers last a second. A
// definition keeps the bucket's file from being deleted as empty.
func startWithState(t *testing.T) (*natstest.Server, *store.Store) {
	t.Parallel()
	server := natstest.Start(t)
	s := server.Store()
	noError(t, s.State.Put(t.Context(), store.DefinitionKey+"t", []byte("{}"), 0))
	js := natstest.JetStream(s)
	stream, err := js.Stream(t.Context(), stateStream)
	noError(t, err)
	config := stream.CachedInfo().Config
	config.SubjectDeleteMarkerTTL = time.Second
	_, err = js.UpdateStream(t.Context(), config)
	noError(t, err)
	return server, s
}

// watched returns the values that a worker which starts now is told of.
func watched(t *testing.T, s *store.Store) (keys []string) {
	ctx, cancel := context.WithCancel(t.Context())
	_ = s.State.Watch(ctx, func(key string, value []byte) {
		if value != nil {
			keys = append(keys, key)
		}
	}, cancel)
	return keys
}

func TestDeletedAndExpiredStateStaysGoneAfterACrash(t *testing.T) {
	server, s := startWithState(t)
	ctx := t.Context()
	presence := []byte(`{"tasks":{"t":{}}}`)
	noError(t, s.Fleet.Pause(ctx, "t", store.Pause{}))
	noError(t, s.State.Put(ctx, store.DecisionKey+"t.k", []byte("{}"), 0))
	for range 2 {
		noError(t, s.State.Put(ctx, store.WorkerKey+"dead", presence, time.Second))
		noError(t, s.State.Put(ctx, store.WorkerKey+"stopped", presence, time.Second))
		noError(t, s.State.Put(ctx, store.PaceKey+"hold", []byte("1"), time.Second))
	}
	for _, key := range []string{store.PauseKey + "t", store.DecisionKey + "t.k", store.WorkerKey + "stopped"} {
		noError(t, s.State.Drop(ctx, key))
	}
	awaitNone(t, s, stateStream, "$KV.*.worker.>")
	awaitNone(t, s, stateStream, "$KV.*.pace.>")
	server.Restart() // so that the server has saved which messages are yet to expire
	noError(t, server.Store().State.Put(ctx, "later", []byte("1"), 0))
	server.Crash()

	s = server.Store()
	status, err := s.Fleet.Status(ctx)
	noError(t, err)
	if len(status) > 0 {
		t.Errorf("the status has %+v", status)
	}
	if keys := watched(t, s); len(keys) > 0 {
		t.Errorf("a worker is told of %v", keys)
	}
	noError(t, s.Cleanup.Sweep(ctx, time.Now()))
	awaitNone(t, s, stateStream, "$KV.*.worker.>")
}

func TestAPauseThatAnEarlierVersionLiftedStaysLifted(t *testing.T) {
	server, s := startWithState(t)
	ctx := t.Context()
	kv, err := natstest.JetStream(s).KeyValue(ctx, "EMEND_STATE")
	noError(t, err)
	noError(t, s.Fleet.Pause(ctx, "t", store.Pause{}))
	noError(t, kv.Purge(ctx, store.PauseKey+"t", jetstream.PurgeTTL(time.Second)))
	awaitNone(t, s, stateStream, "$KV.*.pause.>")

	noError(t, server.Store().Prepare(ctx))
	server.Crash()
	if keys := watched(t, server.Store()); len(keys) > 0 {
		t.Errorf("a worker is told of %v", keys)
	}
}

func TestTheSweepDeletesCheckpointsThatACrashBringsBack(t *testing.T) {
	t.Parallel()
	server := natstest.Start(t)
	s, ctx := server.Store(), t.Context()
	js := natstest.JetStream(s)
	_, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "SOURCE", Subjects: []string{"source"}})
	noError(t, err)
	consumer, err := s.Feeds.Consumer(ctx, store.Feed{Task: "t", Stream: "SOURCE", Subject: "source"}, time.Minute)
	noError(t, err)
	for range 2 {
		_, err = js.PublishMsg(ctx, &nats.Msg{Subject: "source"})
		noError(t, err)
	}
	first, err := consumer.Next()
	noError(t, err)
	noError(t, first.DoubleAck(ctx))
	natstest.Eventually(t, "the ack", func() bool {
		info, err := consumer.Info(ctx)
		return err == nil && info.AckFloor.Stream == 1
	})
	server.Restart()
	s = server.Store()

	open := store.CheckpointID{Task: "t", Key: wire.Key("open")}
	noError(t, s.Checkpoints.Save(ctx, open, &store.Checkpoint{Stream: "SOURCE", Seq: 2}))
	for _, stream := range []string{s.Queue.Stream(), "SOURCE"} {
		id := store.CheckpointID{Task: "t", Key: wire.Key(stream)}
		c := &store.Checkpoint{Stream: stream, Seq: 1}
		noError(t, s.Checkpoints.Save(ctx, id, c))
		noError(t, s.Checkpoints.Release(ctx, id, c))
	}
	onlyOpenIsLeft := func() bool { return stored(t, s, checkpointStream, ">") == 1 }
	natstest.Eventually(t, "the markers to expire", onlyOpenIsLeft)
	server.Crash()

	s = server.Store()
	noError(t, s.Cleanup.Sweep(ctx, time.Now()))
	natstest.Eventually(t, "the markers to expire", onlyOpenIsLeft)
	_, err = s.Checkpoints.Get(ctx, open)
	noError(t, err)
}

func TestDeletedMessagesStayGoneAfterACrash(t *testing.T) {
	t.Parallel()
	server := natstest.Start(t)
	ctx := t.Context()
	s, err := store.Open(ctx, server.Connect(), wire.Layout{ResultTTL: budget.Duration(time.Second)})
	noError(t, err)
	large := strings.Repeat("x", 2<<20)
	noError(t, s.Queue.Enqueue(ctx, "kept", &wire.Job{ID: "kept", Input: wire.Text("x")}))
	noError(t, s.Queue.Enqueue(ctx, "cancelled", &wire.Job{ID: "cancelled", Input: wire.Text("x")}))
	noError(t, s.Queue.Enqueue(ctx, "t", &wire.Job{ID: "forgotten", Input: wire.Text(large)}))
	noError(t, s.Outcomes.Write(ctx, draftOf(t, s, "forgotten", repair.Fallback, large), 0))
	noError(t, s.Outcomes.Write(ctx, draftOf(t, s, "decided", repair.Fallback, large), 0))
	noError(t, s.Outcomes.Write(ctx, draftOf(t, s, "expired", repair.FirstTry, ""), 0))

	item, err := s.Outcomes.Find(ctx, "t", "decided")
	noError(t, err)
	approval := &wire.Outcome{ID: "decided", Key: wire.Key("decided"), Task: "t"}
	approval.Status = wire.StatusApproved
	noError(t, s.Reviews.Decide(ctx, item, approval))
	_, err = s.Cleanup.Cancel(ctx, "cancelled")
	noError(t, err)
	_, err = s.Cleanup.Forget(ctx, "t", "forgotten")
	noError(t, err)
	awaitNone(t, s, s.Outcomes.Stream(), "emend.results.t."+wire.Key("expired"))
	noError(t, s.Outcomes.Write(ctx, draftOf(t, s, "expiring", repair.FirstTry, ""), 0))
	server.Crash()

	s = server.Store()
	for _, id := range []string{"forgotten", "expired"} {
		if _, err := s.Outcomes.Find(ctx, "t", id); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("the outcome of %q: %v", id, err)
		}
	}
	awaitNone(t, s, s.Outcomes.Stream(), "emend.results.t."+wire.Key("expiring"))
	outcomes, objects := stored(t, s, s.Outcomes.Stream(), ">"), stored(t, s, "OBJ_EMEND_OBJECTS", ">")
	if forgotten := stored(t, s, s.Queue.Stream(), "emend.jobs.t"); outcomes != 1 || objects != 0 || forgotten != 0 {
		t.Errorf("%d outcomes, %d parts of objects and %d forgotten jobs; want the approval alone", outcomes, objects, forgotten)
	}

	noError(t, s.Queue.Enqueue(ctx, "cancelled", &wire.Job{ID: "later", Input: wire.Text("x")}))
	consumer, err := s.Feeds.Consumer(ctx, store.Feed{Task: "cancelled"}, time.Minute)
	noError(t, err)
	puller := s.Feeds.Puller(consumer)
	defer puller.Close()
	var toRun []string
	noError(t, puller.Pull(ctx, 10, 0, func(d store.Delivery) {
		cancelled, err := s.Cleanup.Cancelled(ctx, "cancelled", d.Meta)
		noError(t, err)
		if id, _ := store.BadJobNames(d.Data); !cancelled {
			toRun = append(toRun, id)
		}
	}))
	if !slices.Equal(toRun, []string{"later"}) {
		t.Errorf("a worker would run %v", toRun)
	}
}

func TestAJobThatWasHandedBackComesSoonAfterARestart(t *testing.T) {
	t.Parallel()
	server := natstest.Start(t)
	pull := func() (got []store.Delivery) {
		s := server.Store()
		consumer, err := s.Feeds.Consumer(t.Context(), store.Feed{Task: "t"}, time.Hour)
		noError(t, err)
		puller := s.Feeds.Puller(consumer)
		t.Cleanup(puller.Close)
		noError(t, puller.Pull(t.Context(), 1, 20*time.Second, func(d store.Delivery) { got = append(got, d) }))
		if len(got) == 0 {
			t.Fatal("the job waits out the ack wait")
		}
		return got
	}
	noError(t, server.Store().Queue.Enqueue(t.Context(), "t", &wire.Job{Input: wire.Text("x")}))
	for _, untilStop := range []time.Duration{0, 200 * time.Millisecond} {
		noError(t, pull()[0].HandBack(t.Context(), 0))
		time.Sleep(untilStop) // in which the server finds the job due
		server.Restart()
	}
	pull()
}
