package consumer_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/emend/emend/consumer"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/store"
)

func TestTheNextWorkerGoesOnWhereADeadOneStopped(t *testing.T) {
	never, _ := gate(t)
	r := newRig(t, func(c call) turn {
		if c.N == 2 {
			return turn{Wait: never}
		}
		return turn{Text: fmt.Sprintf(`{"n":-%d}`, c.N), Input: 100, Output: 10}
	})
	w := r.start(quick)
	r.send("count", job("1", "sheep"))
	r.awaitCalls(2)
	w.kill()
	r.start(quick)
	o := r.expect("1", "fallback 3 attempts")
	r.expectCalls(4)
	if o.Usage.Tokens() != 330 || o.Usage.UnconfirmedTokens < 4096 || o.Usage.UnconfirmedTokens > 8000 || !strings.Contains(r.model.Calls()[2].Text(), `{"n":-1}`) {
		t.Errorf("usage %+v; want three calls confirmed, one not, and the first reply carried over", o.Usage)
	}
	r.drained()
}

func TestACrashInAFirstCallIsReportedToo(t *testing.T) {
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
	r.start(quick)
	if o := r.expect("1", `first_try 1 {"n":1}`); o.Usage.UnconfirmedTokens < 4096 {
		t.Errorf("usage %+v", o.Usage)
	}
}

func TestACallThatOutlastsTheAckWaitIsPaidForOnce(t *testing.T) {
	r := newRig(t, func(c call) turn { return turn{Text: document(c), Delay: 5 * time.Second} })
	slow := consumer.Config{AckWait: 2 * time.Second}
	r.start(slow)
	r.start(slow)
	r.send("count", job("1", `{"n":1}`))
	r.expect("1", `first_try 1 {"n":1}`)
	r.expectCalls(1)
}

func limited(seconds string) turn {
	return turn{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {seconds}}}
}

func TestDeathsWhileWaitingNeverCondemnAJob(t *testing.T) {
	var open atomic.Bool
	r := newRig(t, func(c call) turn {
		if open.Load() {
			return echo(c)
		}
		return limited("2")
	})
	r.send("count", job("1", `{"n":1}`))
	id := store.CheckpointID{Task: "count", Key: wire.Key("1"), Fingerprint: (&wire.Job{Input: wire.Text(`{"n":1}`)}).Fingerprint()}
	for i := range 5 {
		w := r.start(quick)
		r.eventually("the job to wait", func() bool {
			c, err := r.store.Checkpoints.Get(t.Context(), id)
			return err == nil && c.Idle && c.State.RateLimited > i
		})
		w.kill()
	}
	open.Store(true)
	r.start(quick)
	if o := r.expect("1", `first_try 1 {"n":1}`); o.RateLimited < 5 || o.Usage.UnconfirmedTokens != 0 {
		t.Errorf("%d 429s, usage %+v", o.RateLimited, o.Usage)
	}
}

func TestACleanStopFinishesCallsAndHandsBackTheRestAtOnce(t *testing.T) {
	wait, open := gate(t)
	r := newRig(t, func(c call) turn {
		if len(c.Messages) > 2 {
			return turn{Text: `{"n":2}`}
		}
		return turn{Text: document(c), Wait: wait}
	})
	patient := consumer.Config{AckWait: time.Hour, Concurrency: 2}
	w := r.start(patient)
	for _, id := range []string{`{"n":1}`, `{"n":-1}`} {
		r.send("count", job(id, id))
	}
	r.awaitCalls(2) // before the third is sent, since jobs need not get their slots in order
	r.send("count", job(`{"n":3}`, `{"n":3}`))
	w.stop()
	open()
	r.must(w.wait())
	r.expect(`{"n":1}`, `first_try 1 {"n":1}`)
	r.expectCalls(2)

	r.start(patient)
	r.expect(`{"n":3}`, `first_try 1 {"n":3}`)
	if o := r.expect(`{"n":-1}`, `repaired 2 {"n":2}`); o.Usage.UnconfirmedTokens != 0 {
		t.Errorf("usage %+v", o.Usage)
	}
	r.drained()
	r.expectCalls(4)
}

func TestACallThatOutlastsTheGraceIsHandedBack(t *testing.T) {
	never, _ := gate(t)
	r := newRig(t, func(c call) turn {
		if c.N == 1 {
			return turn{Wait: never}
		}
		return echo(c)
	})
	w := r.start(consumer.Config{AckWait: time.Hour, Grace: time.Millisecond})
	r.send("count", job("1", `{"n":1}`))
	r.awaitCalls(1)
	w.stop()
	r.must(w.wait())
	r.start(consumer.Config{})
	if o := r.expect("1", `first_try 1 {"n":1}`); o.Usage.UnconfirmedTokens == 0 {
		t.Errorf("usage %+v", o.Usage)
	}
}

func TestAPaidAnswerIsKeptUntilTheBrokerReturns(t *testing.T) {
	wait, open := gate(t)
	r := newRig(t, func(c call) turn { return turn{Text: document(c), Wait: wait} })
	w := r.start(quick)
	r.send("count", job("1", `{"n":1}`))
	r.awaitCalls(1)
	r.server.Stop()
	r.eventually("the worker to notice", func() bool { return !w.nc.IsConnected() })
	open()
	r.server.Restart()
	r.expect("1", `first_try 1 {"n":1}`)
	r.send("count", job("2", `{"n":2}`))
	r.expect("2", `first_try 1 {"n":2}`)
	r.drained()
	r.expectCalls(2)
}

func TestADeletedConsumerIsMadeAnewAndTheBudgetSurvives(t *testing.T) {
	wait, open := gate(t)
	r := newRig(t, func(c call) turn {
		if c.N == 1 {
			return turn{Text: "no", Wait: wait}
		}
		return echo(c)
	})
	w := r.start(quick)
	r.send("count", job("1", "no"))
	r.awaitCalls(1)
	w.stop()
	open()
	r.must(w.wait())
	r.must(natstest.JetStream(r.store).DeleteConsumer(t.Context(), r.store.Queue.Stream(), "count"))
	r.start(quick)
	r.expect("1", "fallback 3 attempts")
	r.drained()
	r.expectCalls(3)

	r.must(natstest.JetStream(r.store).DeleteConsumer(t.Context(), r.store.Queue.Stream(), "count"))
	r.send("count", job("2", `{"n":2}`))
	r.expect("2", `first_try 1 {"n":2}`)
}

func TestAFullOutcomesStreamStopsTheSpendingAndTakesDecisions(t *testing.T) {
	r := newRig(t, echo)
	limit := func(n int64) {
		stream, err := natstest.JetStream(r.store).Stream(t.Context(), r.store.Outcomes.Stream())
		r.must(err)
		config := stream.CachedInfo().Config
		config.MaxMsgs = n
		_, err = natstest.JetStream(r.store).UpdateStream(t.Context(), config)
		r.must(err)
	}
	limit(1)
	one := consumer.Config{Concurrency: 1, AckWait: time.Second}
	w := r.start(one)
	r.send("count", job("bad", "no", `"budget":{"attempts":1}`))
	item := r.expect("bad", "fallback 1 attempts")
	for i := range 10 {
		r.send("count", job(fmt.Sprint(i), `{"n":1}`))
	}
	r.awaitHold("outcomes_full")

	record, _ := r.store.Outcomes.Current(t.Context(), "count", item.Key)
	item.Status, item.Reason, item.Value = wire.StatusApproved, "", []byte(`{"n":5}`)
	if err := r.store.Reviews.Decide(t.Context(), record, item); err != store.ErrDeferred { //nolint:errorlint // returned as it is
		r.must(err)
	}
	r.expect("bad", `approved 1 {"n":5}`)
	r.expectCalls(2)

	w.kill()
	limit(-1)
	r.start(one)
	if n := r.drained(); n != 11 {
		t.Errorf("%d outcomes", n)
	}
	r.expectCalls(11)
}
