package consumer_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/store"
)

// chain is "count", which starts "many" for a number above one, and "any" always.
var chain = []string{
	with(countTask, `then: [{task: many, when: "output.n > 1"}, any]`),
	`{name: many, schema: {type: object}}`,
	`{name: any, schema: {type: object}}`,
}

func (r *rig) jobsStream() jetstream.Stream {
	r.Helper()
	stream, err := natstest.JetStream(r.store).Stream(r.Context(), "EMEND_JOBS")
	r.must(err)
	return stream
}

// expectQueued compares the number of jobs that have ever been queued, once all are answered.
func (r *rig) expectQueued(n uint64) {
	r.Helper()
	r.drained()
	if got := r.jobsStream().CachedInfo().State.LastSeq; got != n {
		r.Errorf("%d jobs were queued, want %d", got, n)
	}
}

func TestAResultStartsTheTasksWhoseConditionHolds(t *testing.T) {
	r := newRig(t, echo)
	r.reuses = true
	r.start(quick, chain...)
	r.send("count", job("one", `{"n":1}`))
	r.send("count", job("two", `{"n":2}`, `"meta":{"row":2}`, oneAttempt))
	r.send("count", job("bad", `{"n":-2}`, oneAttempt))
	r.expectOf("any", wire.Key("one"), `first_try 1 {"n":1}`)
	if o := r.expectOf("many", wire.Key("two"), `first_try 1 {"n":2}`); o.ID != "two" || string(o.Meta) != `{"row":2}` {
		t.Errorf("got %+v", o)
	}
	r.expectQueued(3 + 3)

	r.send("count", job("two", `{"n":2}`))
	r.send("count", job("copy", `{"n":2}`))
	r.expectCopy(r.expectOf("many", wire.Key("copy"), `first_try 0 {"n":2}`), "two")
	r.expectQueued(6 + 2 + 2)

	r.submit(client.Options{Again: true}, `{"n":2}`, "two")
	r.expectQueued(10 + 1)
	r.submit(client.Options{Replace: true}, `{"n":3}`, "two")
	r.expectOf("many", wire.Key("two"), `first_try 1 {"n":3}`)
}

func TestTheNextJobHasTheFilesOfALargeJob(t *testing.T) {
	r := newRig(t, func(call) turn { return turn{Text: `{"n":2}`} })
	r.start(quick, chain...)
	sent := &wire.Job{
		ID: "a", Meta: wire.Text(strings.Repeat("x", 1<<20)), Files: []wire.File{{Name: "a.txt", Data: []byte("two sheep")}},
	}
	r.must(r.store.Queue.Enqueue(t.Context(), "count", sent))
	if o := r.outcomeAt("many", wire.Key("a")); o.Fingerprint != sent.Fingerprint() || len(o.Meta) != len(sent.Meta) {
		t.Errorf("the next job has the fingerprint %s and %d bytes of meta", o.Fingerprint, len(o.Meta))
	}
	r.expectQueued(3)
	for _, c := range r.model.Calls() {
		if !c.IsCanary() && !strings.Contains(c.Text(), "two sheep") {
			t.Errorf("a model got %q", c.Text())
		}
	}
}

func TestAnApprovalStartsTheNextTasksEvenWithNoWorkerRunning(t *testing.T) {
	r := newRig(t, echo)
	w := r.start(quick, chain...)
	for _, id := range []string{"now", "later", "discarded"} {
		r.send("count", job(id, fmt.Sprintf(`{"n":-1,"of":%q}`, id), oneAttempt, `"meta":1`))
		r.expect(id, "fallback 1 attempts")
	}
	r.approve("now", `{"n":1}`)
	r.outcomeAt("any", wire.Key("now"))
	r.expectQueued(3 + 1)

	w.kill()
	_, err := r.desk().Discard(t.Context(), r.item("discarded"), "tester", "")
	r.must(err)
	r.approve("later", `{"n":5}`)
	r.start(quick, chain...)
	if o := r.expectOf("many", wire.Key("later"), `first_try 1 {"n":-1,"of":"later"}`); string(o.Meta) != "1" {
		t.Errorf("got %+v", o)
	}
	r.outcomeAt("any", wire.Key("later"))
	r.expectQueued(4 + 2)
}

func TestTheNextJobIsQueuedOnceWhereverItsWorkerDies(t *testing.T) {
	for _, subject := range []string{"emend.results.count.*", "emend.jobs.many", "emend.jobs.any"} {
		t.Run(subject, func(t *testing.T) {
			r := newRig(t, echo)
			r.must(r.store.Fleet.Pause(t.Context(), "many", store.Pause{})) // so that no outcome tells that it was queued
			w := r.start(quick, chain...)
			var died atomic.Bool
			_, err := w.nc.Subscribe(subject, func(*nats.Msg) {
				w.nc.Close()
				died.Store(true)
			})
			r.must(err)
			r.must(w.nc.Flush())
			r.send("count", job("a", `{"n":2}`))
			r.eventually("the worker's death", died.Load)
			w.kill()

			r.start(quick, chain...)
			r.eventually("the first job's ack", func() bool {
				queued, err := r.store.Queue.Counts(t.Context())
				return err == nil && queued["count"] == 0
			})
			r.must(r.store.Fleet.Resume(t.Context(), "many"))
			r.expectOf("many", wire.Key("a"), `first_try 1 {"n":2}`)
			r.expectOf("any", wire.Key("a"), `first_try 1 {"n":2}`)
			r.eventually("an empty queue", func() bool { return r.jobsStream().CachedInfo().State.Msgs == 0 })
			if n := r.jobsStream().CachedInfo().State.LastSeq; n != 3 {
				t.Errorf("%d jobs were queued, want 3", n)
			}
		})
	}
}

func TestAQueueThatIsFullOfFirstJobsStillDrains(t *testing.T) {
	const jobs = 5
	r := newRig(t, echo)
	config := r.jobsStream().CachedInfo().Config
	config.MaxMsgs = jobs
	_, err := natstest.JetStream(r.store).UpdateStream(t.Context(), config)
	r.must(err)
	for i := range jobs {
		r.send("count", job(fmt.Sprint(i), fmt.Sprintf(`{"n":%d}`, i+2)))
	}
	r.start(quick, chain...)
	for i := range jobs {
		r.outcomeAt("many", wire.Key(fmt.Sprint(i)))
		r.outcomeAt("any", wire.Key(fmt.Sprint(i)))
	}
	r.eventually("no job to be set aside", func() bool { return len(r.objects()) == 0 })
	r.expectQueued(3 * jobs)
}

func TestAConditionWithoutAnAnswerGoesToReview(t *testing.T) {
	r := newRig(t, echo)
	r.start(quick, with(countTask, `then: [{task: many, when: "output.kind == 'flock'"}]`), chain[1])
	r.ask("a", `{"n":2}`, `first_try 1 {"n":2}`, "")

	var keys []string
	r.must(r.desk().List(t.Context(), review.Filter{}, 0, func(s review.Summary) error {
		keys = append(keys, s.Key)
		return nil
	}))
	if len(keys) != 1 {
		t.Fatalf("%d review items", len(keys))
	}
	item, err := r.desk().Find(t.Context(), "many", keys[0])
	r.must(err)
	if item.ID != "a" || !strings.Contains(item.Detail, "kind") {
		t.Errorf("got %+v", item.Outcome)
	}
	_, err = r.desk().Retry(t.Context(), item, "tester", review.Changes{})
	r.must(err)
	r.expectOf("many", wire.Key("a"), `first_try 1 {"n":2}`)
}

func TestAWorkerRefusesAChainThatCannotWork(t *testing.T) {
	r := newRig(t, echo)
	w := r.build(quick)
	for want, files := range map[string][]string{
		`there is no task "many"`:          {chain[0], chain[2]},
		"cycle: any, then count, then any": {chain[0], chain[1], with(chain[2], "then: [count]")},
	} {
		if err := w.SetTasks(w.env, r.parse(w, files...)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
