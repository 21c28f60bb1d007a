package consumer_test

import (
	"testing"
	"time"

	"github.com/emend/emend/consumer"
	"github.com/emend/emend/internal/store"
)

func TestCopiesThatAreHandedBackLeaveTheBudgetAlone(t *testing.T) {
	wait, open := gate(t)
	r := newRig(t, func(call) turn { return turn{Text: "no", Wait: wait} })
	for range 5 {
		r.send("count", job("1", "sheep"))
	}
	w := r.start(quick)
	r.awaitCalls(1)
	r.awaitStatus("four copies to wait", func(s store.TaskStatus) bool { return s.Waiting == 4 })
	w.stop()
	time.AfterFunc(500*time.Millisecond, open) // the copies must do nothing meanwhile, which no event announces
	r.must(w.wait())
	r.start(quick)
	r.expect("1", "fallback 3 attempts")
	r.drained()
	r.expectCalls(3)
}

func TestCopiesDoNotEachPayWhileAnotherWorkerHasTheJob(t *testing.T) {
	waits, open := map[int]<-chan struct{}{}, map[int]func(){}
	for n := 1; n <= 3; n++ {
		waits[n], open[n] = gate(t)
	}
	r := newRig(t, func(c call) turn { return turn{Text: "no", Wait: waits[c.N]} })
	r.start(consumer.Config{AckWait: 3 * time.Second, Concurrency: 1})
	r.send("count", job("1", "sheep"))
	r.awaitCalls(1)
	r.start(quick)
	open[1]()
	r.awaitCalls(2)
	for range 5 {
		r.send("count", job("1", "sheep"))
	}
	r.awaitStatus("four copies to wait", func(s store.TaskStatus) bool { return s.Waiting == 4 })
	open[3]()
	r.awaitStatus("the second worker to let go", func(s store.TaskStatus) bool { return s.Waiting <= 1 })
	open[2]()
	r.expect("1", "fallback 3 attempts")
	r.drained()
	r.expectCalls(4) // the first copy there cannot know
}
