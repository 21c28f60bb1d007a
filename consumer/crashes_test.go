package consumer_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/store"
)

func TestAJobThatKillsWorkersEndsAsCrashedAndItsNeighboursDoNot(t *testing.T) {
	never, _ := gate(t)
	poisoned := make(chan struct{}, 10)
	r := newRig(t, func(c call) turn {
		if document(c) == "poison" {
			poisoned <- struct{}{}
			return turn{Wait: never}
		}
		return turn{Text: document(c), Delay: 200 * time.Millisecond}
	})
	for i := range 4 {
		r.send("count", job(fmt.Sprint(i), `{"n":1}`))
	}
	r.send("count", job("poison", "poison"))
	for range 4 {
		w := r.start(quick)
		<-poisoned
		w.kill()
	}
	r.start(quick)
	r.expect("poison", "fallback 0 crashed")
	for i := range 4 {
		r.expect(fmt.Sprint(i), `first_try 1 {"n":1}`)
	}
	r.drained()
}

func TestWorkersThatWereOnlyCutOffDoNotCondemnAJob(t *testing.T) {
	const cuts = 4
	ends := make(chan func(), cuts)
	r := newRig(t, func(c call) turn {
		if c.N > cuts {
			return echo(c)
		}
		wait, end := gate(t)
		ends <- end
		return turn{Text: "no value", Wait: wait}
	})
	holder, spare := r.start(quick), r.start(quick)
	r.cutOff(spare)
	r.send("count", job("1", `{"n":1}`))
	r.awaitCalls(1)
	spare.link.down.Store(false)
	for cut := 1; cut <= cuts; cut++ {
		r.cutOff(holder)
		r.eventually("the job to be taken over", func() bool {
			return len(r.model.Calls()) > cut || r.isAnswered("1")
		})
		holder.link.down.Store(false)
		endCall := <-ends
		endCall()
		r.awaitReportsOfAll(2)
		holder, spare = spare, holder
	}
	r.expect("1", `first_try 1 {"n":1}`)
}

func (r *rig) cutOff(w *worker) {
	w.link.down.Store(true)
	r.must(w.nc.ForceReconnect())
}

func (r *rig) isAnswered(id string) bool {
	record, err := r.store.Outcomes.Current(r.Context(), "count", wire.Key(id))
	return err == nil && record != nil
}

// awaitReportsOfAll returns once so many workers have written a new report.
func (r *rig) awaitReportsOfAll(workers int) {
	r.Helper()
	reports, err := natstest.JetStream(r.store).Conn().SubscribeSync("$KV.EMEND_STATE." + store.WorkerKey + "*")
	r.must(err)
	defer func() { r.must(reports.Unsubscribe()) }()
	for heard := map[string]bool{}; len(heard) < workers; {
		report, err := reports.NextMsg(time.Minute)
		r.must(err)
		heard[report.Subject] = true
	}
}

func TestACrashOfAWriterThatNamesNoWorkerIsCounted(t *testing.T) {
	r := newRig(t, echo)
	r.send("count", job("1", `{"n":1}`))
	id := store.CheckpointID{Task: "count", Key: wire.Key("1"), Fingerprint: (&wire.Job{Input: wire.Text(`{"n":1}`)}).Fingerprint()}
	r.must(r.store.Checkpoints.Save(t.Context(), id, &store.Checkpoint{Stream: r.store.Queue.Stream(), Seq: 1, Crashes: 3}))
	r.start(quick)
	r.expect("1", "fallback 0 crashed")
}
