package consumer_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/emend/emend/consumer/wire"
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
	holder := r.start(quick)
	r.send("count", job("1", `{"n":1}`))
	r.awaitCalls(1)
	for cut := 1; cut <= cuts; cut++ {
		r.cutOff(holder)
		next := r.start(quick)
		r.eventually("the job to be taken over", func() bool {
			return len(r.model.Calls()) > cut || r.isAnswered("1")
		})
		holder.link.down.Store(false)
		r.eventually("the worker to be back", holder.nc.IsConnected)
		endCall := <-ends
		endCall()
		holder.stop()
		r.must(holder.wait())
		holder = next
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

func TestAJobThatStallsEveryWorkerEndsAsCrashed(t *testing.T) {
	r := newRig(t, echo)
	stalled := &store.Checkpoint{Crashes: 3, Silent: []string{"a", "b", "c"}, Survived: 8}
	for _, writer := range stalled.Silent {
		r.must(r.store.Fleet.NoteSurvival(t.Context(), writer))
	}
	r.sendSuspect(stalled)
	r.start(quick)
	r.expect("1", "fallback 0 crashed")
}

func TestTheWorkerWhoseSilenceWouldCondemnAJobHasTimeToComeBack(t *testing.T) {
	r := newRig(t, echo)
	id := r.sendSuspect(&store.Checkpoint{Crashes: 3, Writer: "frozen"})
	r.start(quick)
	r.eventually("the silence to be counted", func() bool {
		stored, err := r.store.Checkpoints.Get(t.Context(), id)
		return err == nil && stored.Crashes == 4 || r.isAnswered("1")
	})
	r.must(r.store.Fleet.NoteSurvival(t.Context(), "frozen"))
	r.expect("1", `first_try 1 {"n":1}`)
}

// sendSuspect queues the first job, with a checkpoint that a worker has left at work.
func (r *rig) sendSuspect(left *store.Checkpoint) store.CheckpointID {
	r.send("count", job("1", `{"n":1}`))
	sent := &wire.Job{Input: wire.Text(`{"n":1}`)}
	id := store.CheckpointID{Task: "count", Key: wire.Key("1"), Fingerprint: sent.Fingerprint()}
	left.Stream = r.store.Queue.Stream()
	left.Seq = 1
	r.must(r.store.Checkpoints.Save(r.Context(), id, left))
	return id
}
