package consumer_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/emend/emend/consumer"
	"github.com/emend/emend/internal/natstest"
)

func TestCopiesThatAreHandedBackLeaveTheBudgetAlone(t *testing.T) {
	wait, open := gate(t)
	r := newRig(t, func(call) turn { return turn{Text: "no", Wait: wait} })
	for range 5 {
		r.send("count", job("1", "sheep"))
	}
	w := r.start(quick)
	r.awaitCalls(1)
	r.awaitRedeliveries(4)
	w.stop()
	time.AfterFunc(500*time.Millisecond, open) // the copies must do nothing meanwhile, which no event announces
	r.must(w.wait())
	r.start(quick)
	r.expect("1", "fallback 3 attempts")
	r.drained()
	r.expectCalls(3)
}

// awaitRedeliveries waits until so many jobs of the task "count" have been handed back and delivered again.
func (r *rig) awaitRedeliveries(n int) {
	r.Helper()
	r.eventually("jobs to be delivered again", func() bool {
		c, err := natstest.JetStream(r.store).Consumer(r.Context(), r.store.Queue.Stream(), "count")
		return err == nil && c.CachedInfo().NumRedelivered >= n
	})
}

func TestCopiesOnSeveralWorkersArePaidForOnce(t *testing.T) {
	const jobs = 60
	wait, open := gate(t)
	r := newRig(t, func(c call) turn { return turn{Text: document(c), Wait: wait} })
	for range 3 {
		r.start(consumer.Config{})
	}
	r.sendMany(jobs, `{"n":1}`)
	r.sendMany(jobs, `{"n":1}`)
	r.awaitCalls(jobs)
	r.awaitRedeliveries(jobs)
	open()
	if n := r.drained(); n != jobs {
		t.Errorf("%d outcomes", n)
	}
	r.expectCalls(jobs)
	for i := range jobs {
		if o := r.expect(fmt.Sprint(i), `first_try 1 {"n":1}`); o.Usage.UnconfirmedTokens != 0 {
			t.Errorf("job %d reports a lost call", i)
		}
	}
}

func TestACopyThatComesAsItsJobEndsIsNotPaidFor(t *testing.T) {
	const jobs = 300
	r := newRig(t, echo)
	for range 3 {
		r.start(consumer.Config{Concurrency: 4})
	}
	for i := range 3 * jobs {
		r.send("count", job(fmt.Sprint(i/3), `{"n":1}`))
	}
	r.drained()
	r.expectCalls(jobs)
}

func TestAFirstCallIsReportedWhenItsConsumerIsDeletedToo(t *testing.T) {
	never, _ := gate(t)
	r := newRig(t, func(c call) turn {
		if c.N == 1 {
			return turn{Wait: never}
		}
		return echo(c)
	})
	w := r.start(quick)
	r.send("count", job("1", `{"n":1}`))
	r.awaitCalls(1)
	w.kill()
	r.must(natstest.JetStream(r.store).DeleteConsumer(t.Context(), r.store.Queue.Stream(), "count"))
	r.start(quick)
	if o := r.expect("1", `first_try 1 {"n":1}`); o.Usage.UnconfirmedTokens == 0 {
		t.Errorf("usage %+v", o.Usage)
	}
}
