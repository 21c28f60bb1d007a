package store_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func draftOf(t *testing.T, s *store.Store, id string, status repair.Status, detail string) *store.Draft {
	t.Helper()
	d, err := s.Outcomes.Draft(t.Context(), &wire.Outcome{ID: id, Key: wire.Key(id), Task: "t", Outcome: repair.Outcome{Status: status, Detail: detail}}, nil, false)
	noError(t, err)
	return d
}

func TestOfRacingWritersOneWins(t *testing.T) {
	s := natstest.Start(t).Store()
	var wins atomic.Int32
	var writers sync.WaitGroup
	for i := range 600 {
		d := draftOf(t, s, fmt.Sprint(i/6), []repair.Status{repair.FirstTry, repair.Fallback, wire.StatusDiscarded}[i%3], fmt.Sprint(i))
		writers.Go(func() {
			if err := s.Outcomes.Write(t.Context(), d, 0); err == nil {
				wins.Add(1)
			} else if !errors.Is(err, store.ErrLost) {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if stored, _ := s.Outcomes.Count(t.Context(), "emend.*.t.*"); wins.Load() != 100 || stored != 100 {
		t.Errorf("%d wins and %d outcomes for 100 jobs", wins.Load(), stored)
	}
}

func TestAWriteThatIsRepeatedCountsOnce(t *testing.T) {
	s := natstest.Start(t).Store()
	d := draftOf(t, s, "1", repair.FirstTry, "")
	noError(t, errors.Join(s.Outcomes.Write(t.Context(), d, 0), s.Outcomes.Write(t.Context(), d, 0)))
	if stored, _ := s.Outcomes.Count(t.Context(), "emend.*.t.*"); stored != 1 {
		t.Errorf("%d outcomes", stored)
	}
}

func TestResultsCanExpireAndReviewItemsCannot(t *testing.T) {
	s, err := store.Open(t.Context(), natstest.Start(t).Connect(), wire.Layout{ResultTTL: budget.Duration(time.Second)})
	noError(t, err)
	for _, status := range []repair.Status{repair.Fallback, wire.StatusApproved, wire.StatusDiscarded, repair.FirstTry} {
		noError(t, s.Outcomes.Write(t.Context(), draftOf(t, s, string(status), status, ""), 0))
	}
	natstest.Eventually(t, "the result to expire", func() bool {
		_, err := s.Outcomes.Find(t.Context(), "t", string(repair.FirstTry))
		return errors.Is(err, store.ErrNotFound)
	})
	if stored, _ := s.Outcomes.Count(t.Context(), "emend.*.t.*"); stored != 3 {
		t.Errorf("%d outcomes are left, want the item and both decisions", stored)
	}
}

func TestExistingStreamsAreValidatedAndNeverChanged(t *testing.T) {
	jobs := func(change func(*jetstream.StreamConfig)) jetstream.StreamConfig {
		c := jetstream.StreamConfig{Name: "THEIRS", Subjects: []string{"emend.jobs.>"}, Retention: jetstream.WorkQueuePolicy, Discard: jetstream.DiscardNew, MaxMsgs: 1}
		change(&c)
		return c
	}
	for cure, config := range map[string]jetstream.StreamConfig{
		"":                      jobs(func(*jetstream.StreamConfig) {}),
		"set max age to 0":      jobs(func(c *jetstream.StreamConfig) { c.MaxAge = time.Hour }),
		"set discard to new":    jobs(func(c *jetstream.StreamConfig) { c.Discard = jetstream.DiscardOld }),
		"use file storage":      jobs(func(c *jetstream.StreamConfig) { c.Storage = jetstream.MemoryStorage }),
		"it needs WorkQueue":    jobs(func(c *jetstream.StreamConfig) { c.Retention = jetstream.InterestPolicy }),
		"messages per subject":  jobs(func(c *jetstream.StreamConfig) { c.MaxMsgsPerSubject = 1 }),
		"upgrade emend":         jobs(func(c *jetstream.StreamConfig) { c.Metadata = map[string]string{"emend.format": "2"} }),
		"hold emend.review.*.*": {Name: "THEIRS", Subjects: []string{"emend.results.>"}},
	} {
		nc := natstest.Start(t).Connect()
		js, _ := jetstream.New(nc)
		_, err := js.CreateStream(t.Context(), config)
		noError(t, err)
		s, err := store.Open(t.Context(), nc, wire.Layout{})
		if cure != "" {
			if !errors.Is(err, store.ErrUnfit) || !strings.Contains(err.Error(), cure) {
				t.Errorf("got %v, want the cure %q", err, cure)
			}
			continue
		}
		noError(t, err)
		job := &wire.Job{Input: wire.Text("x")}
		noError(t, s.Queue.Enqueue(t.Context(), "t", job))
		err = s.Queue.Enqueue(t.Context(), "t", job)
		if queued, _ := s.Queue.Counts(t.Context()); !errors.Is(err, store.ErrFull) || queued["t"] != 1 {
			t.Errorf("a full queue gave %v, and holds %v", err, queued)
		}
	}
}

func TestAConsumerThatCouldStrandJobsIsRefused(t *testing.T) {
	s := natstest.Start(t).Store()
	_, err := natstest.JetStream(s).CreateConsumer(t.Context(), s.Queue.Stream(), jetstream.ConsumerConfig{Durable: "t", FilterSubject: "emend.jobs.t", MaxDeliver: 5})
	noError(t, err)
	if _, err := s.Feeds.Consumer(t.Context(), store.Feed{Task: "t"}, time.Minute); !errors.Is(err, store.ErrUnfit) {
		t.Errorf("got %v", err)
	}
}

func TestACheckpointHasOneWriterAtATime(t *testing.T) {
	s := natstest.Start(t).Store()
	id := store.CheckpointID{Task: "t", Key: wire.Key("1")}
	first, second := &store.Checkpoint{Writer: "first"}, &store.Checkpoint{Writer: "second"}
	noError(t, s.Checkpoints.Save(t.Context(), id, first))
	if err := s.Checkpoints.Save(t.Context(), id, second); !errors.Is(err, store.ErrTaken) {
		t.Errorf("a second start: %v", err)
	}
	second.Revision = first.Revision
	noError(t, s.Checkpoints.Save(t.Context(), id, second))
	if err := s.Checkpoints.Save(t.Context(), id, first); !errors.Is(err, store.ErrTaken) {
		t.Errorf("a stale writer: %v", err)
	}

	second.Revision-- // as if the answer to its write had been lost
	if err := s.Checkpoints.Save(t.Context(), id, second); errors.Is(err, store.ErrTaken) {
		t.Error("a writer took its own write for another's")
	}
	noError(t, s.Checkpoints.Save(t.Context(), id, second))
}

func TestSweepDeletesOnlyWhatNothingPointsTo(t *testing.T) {
	s, ctx := natstest.Start(t).Store(), t.Context()
	large := strings.Repeat("x", 2<<20)
	noError(t, s.Outcomes.Write(ctx, draftOf(t, s, "kept", repair.Fallback, large), 0))
	noError(t, s.Queue.Enqueue(ctx, "queued", &wire.Job{Input: wire.Text(large)}))
	draftOf(t, s, "never written", repair.Fallback, large)
	_, err := s.Queue.Message(ctx, "t", &wire.Job{ID: "never sent", Input: wire.Text(large)})
	noError(t, err)
	noError(t, s.Checkpoints.Save(ctx, store.CheckpointID{Task: "t", Key: wire.Key("gone")}, &store.Checkpoint{Stream: s.Queue.Stream(), Seq: 99}))
	noError(t, s.Outcomes.Write(ctx, draftOf(t, s, "decided", repair.Fallback, ""), 0))
	item, _ := s.Outcomes.Find(ctx, "t", "decided")
	noError(t, s.Outcomes.Write(ctx, draftOf(t, s, "decided", wire.StatusApproved, ""), item.Seq))

	noError(t, s.Cleanup.Sweep(ctx, time.Now().Add(time.Minute)))
	bucket, _ := natstest.JetStream(s).ObjectStore(ctx, "EMEND_OBJECTS")
	objects, _ := bucket.List(ctx)
	open, _ := s.Outcomes.Count(ctx, "emend.review.t.*")
	_, err = s.Checkpoints.Get(ctx, store.CheckpointID{Task: "t", Key: wire.Key("gone")})
	if len(objects) != 2 || open != 1 || !errors.Is(err, store.ErrNotFound) {
		t.Errorf("%d objects, %d open items, checkpoint: %v", len(objects), open, err)
	}
	kept, _ := s.Outcomes.Find(ctx, "t", "kept")
	if o, err := s.Outcomes.Load(ctx, kept); err != nil || o.Detail != large {
		t.Errorf("the large item: %v", err)
	}
}

func TestForgetErasesOneJobWhole(t *testing.T) {
	s, ctx := natstest.Start(t).Store(), t.Context()
	for _, id := range []string{"a", "b"} {
		noError(t, s.Outcomes.Write(ctx, draftOf(t, s, id, repair.FirstTry, ""), 0))
		noError(t, s.Queue.Enqueue(ctx, "t", &wire.Job{ID: wire.ID(id), Input: wire.Text("x")}))
		conflict, err := s.Outcomes.Draft(ctx, &wire.Outcome{ID: id, Key: wire.Key("message " + id), Task: "t", Outcome: repair.Outcome{Status: repair.Fallback}}, nil, false)
		noError(t, errors.Join(err, s.Outcomes.Write(ctx, conflict, 0)))
	}
	n, err := s.Cleanup.Forget(ctx, "t", wire.Key("a"))
	stored, _ := s.Outcomes.Count(ctx, "emend.*.t.*")
	queued, _ := s.Queue.Counts(ctx)
	if _, missing := s.Outcomes.Find(ctx, "t", "a"); n != 3 || err != nil || stored != 2 || queued["t"] != 1 || !errors.Is(missing, store.ErrNotFound) {
		t.Errorf("erased %d (%v), and left %d outcomes and %v", n, err, stored, queued)
	}
}
