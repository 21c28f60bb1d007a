package consumer_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/consumer"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
)

var pause = store.Pause{Hold: store.Hold{Cause: "paused"}}

func idle(s store.TaskStatus) bool { return s.Running+s.Waiting == 0 }

func (r *rig) sendMany(n int, input string) {
	for i := range n {
		r.send("count", job(fmt.Sprint(i), input))
	}
}

const otherTask = `{name: other, labels: [yes, no], models: [other]}`

func TestAWorkerPullsOnlyForFreeSlots(t *testing.T) {
	wait, open := gate(t)
	r := newRig(t, func(c call) turn { return turn{Text: document(c), Wait: wait} })
	r.addModel("other", echo)
	r.sendMany(20, `{"n":1}`)
	r.start(consumer.Config{Concurrency: 3}, countTask, otherTask)
	r.awaitCalls(3)
	if s := r.awaitStatus("three jobs to run", func(s store.TaskStatus) bool { return s.Running >= 3 }); s.Queued != 17 {
		t.Errorf("status %+v", s)
	}
	r.expectCalls(3)
	open()
	r.drained()
}

func TestABackfillDoesNotStarveAnotherTask(t *testing.T) {
	r := newRig(t, func(c call) turn { return turn{Text: document(c), Delay: 50 * time.Millisecond} })
	r.addModel("other", echo)
	r.sendMany(500, `{"n":1}`)
	r.start(consumer.Config{Concurrency: 2}, countTask, otherTask)
	r.awaitCalls(2)
	r.send("other", job("1", "yes"))
	r.expectOf("other", wire.Key("1"), `first_try 1 "yes"`)
	if n := len(r.model.Calls()); n > 250 {
		t.Errorf("the other task waited for %d calls", n)
	}
}

func TestAnOutageHoldsItsQueueAndNoOther(t *testing.T) {
	var mended atomic.Bool
	r := newRig(t, func(c call) turn {
		if mended.Load() {
			return echo(c)
		}
		return turn{Status: http.StatusUnauthorized}
	})
	r.addModel("other", echo)
	r.sendMany(100, `{"n":1}`)
	r.start(consumer.Config{Concurrency: 4}, countTask, otherTask)
	if s := r.awaitHold("bad_key"); s.Queued < 80 || s.Review != 0 {
		t.Errorf("status %+v, want the backlog left in the stream", s)
	}
	r.send("other", job("1", "yes"))
	r.expectOf("other", wire.Key("1"), `first_try 1 "yes"`)

	mended.Store(true)
	r.must(r.store.Fleet.Resume(t.Context(), ""))
	r.drained()
	for i := range 100 {
		r.expect(fmt.Sprint(i), `first_try 1 {"n":1}`)
	}
}

func TestAWaitingJobGoesToReviewOnItsDeadline(t *testing.T) {
	r := newRig(t, func(call) turn { return limited("3600") })
	r.start(consumer.Config{})
	r.send("count", job("1", "x", `"deadline":"`+time.Now().Add(2*time.Second).Format(time.RFC3339Nano)+`"`))
	r.expect("1", "fallback 0 deadline")
	r.drained()
}

func TestAValidatorThatIsDownHoldsTheJobAndCostsNoAttempt(t *testing.T) {
	r := newRig(t, func(c call) turn { return turn{Text: fmt.Sprintf(`{"n":%d}`, c.N)} })
	r.start(consumer.Config{}, strings.Replace(countTask, "{", "{remote: [{subject: checks.count}], ", 1))
	r.send("count", job("1", "two sheep"))
	r.awaitHold("check_down")

	var asked atomic.Int32
	_, err := r.server.Connect().Subscribe("checks.count", func(m *nats.Msg) {
		switch {
		case asked.Add(1) == 1:
			_ = m.Respond([]byte(`{}`)) // no verdict is no pass
		case string(m.Data) == `{"input":"two sheep","output":{"n":2}}`:
			_ = m.Respond([]byte(`{"problems":[]}`))
		default:
			_ = m.Respond([]byte(`{"problems":[{"path":"/n","message":"count again"}]}`))
		}
	})
	r.must(err)
	r.expect("1", `repaired 2 {"n":2}`)
	if calls := r.model.Calls(); len(calls) != 2 || !strings.Contains(calls[1].Text(), "/n: count again") {
		t.Errorf("%d calls", len(calls))
	}
}

func TestPauseResumeAndCancel(t *testing.T) {
	r := newRig(t, echo)
	r.must(r.store.Fleet.Pause(t.Context(), "count", pause))
	r.start(consumer.Config{})
	r.sendMany(5, `{"n":1}`)
	r.send("unknown", job("1", "x"))
	if s := r.awaitHold("paused"); s.Queued != 5 || s.Workers != 1 {
		t.Errorf("status %+v", s)
	}
	if all, _ := r.store.Fleet.Status(t.Context()); len(all) != 2 || all[1].Queued != 1 || all[1].Holds[0].Cause != "no_worker" {
		t.Errorf("status %+v, want the unknown task too", all)
	}
	for task, want := range map[string]uint64{"count": 5, "unknown": 1} {
		if n, err := r.store.Cleanup.Cancel(t.Context(), task); n != want || err != nil {
			t.Errorf("cancelled %d jobs of %s: %v", n, task, err)
		}
	}
	r.send("count", job("0", `{"n":1}`))
	r.must(r.store.Fleet.Resume(t.Context(), "count"))
	if n := r.drained(); n != 1 {
		t.Errorf("%d outcomes", n)
	}
	r.expectCalls(1)
}

func TestCancelDropsJobsThatWait(t *testing.T) {
	r := newRig(t, func(call) turn { return limited("3600") })
	r.sendMany(5, `{"n":1}`)
	r.start(consumer.Config{})
	r.awaitHold("rate_limit")
	r.awaitStatus("the jobs to be handed back", idle)
	_, err := r.store.Cleanup.Cancel(t.Context(), "count")
	r.must(err)
	if n := r.drained(); n != 0 {
		t.Errorf("%d outcomes", n)
	}
}

func TestATaskThatAlwaysFailsIsPausedUntilItChanges(t *testing.T) {
	r := newRig(t, echo)
	r.sendMany(400, `{"n":-1}`)
	w := r.start(consumer.Config{Concurrency: 8})
	r.awaitHold("failing")
	if s := r.awaitStatus("an idle task", idle); s.Review < 200 || s.Review > 300 {
		t.Errorf("status %+v", s)
	}
	r.must(w.SetTasks(w.env, r.parse(w, strings.Replace(countTask, ", minimum: 0", "", 1))...))
	r.expect("399", `first_try 1 {"n":-1}`)
	r.drained()
}

func TestTasksThatCannotRunLeaveTheOldOnesInForce(t *testing.T) {
	r := newRig(t, echo)
	w := r.start(consumer.Config{})
	if err := w.SetTasks(w.env, r.parse(w, `{name: count, labels: [a], source: {stream: MISSING}}`)...); err == nil {
		t.Error("a task that reads a missing stream was taken")
	}
	r.send("count", job("1", `{"n":1}`))
	r.expect("1", `first_try 1 {"n":1}`)
}

func TestJobsThatAWorkingValidatorNeverJudgesGoToReview(t *testing.T) {
	r := newRig(t, echo)
	_, err := r.store.Conn().Subscribe("checks.count", func(m *nats.Msg) {
		if strings.Contains(string(m.Data), "13") {
			_ = m.Respond([]byte("Traceback"))
		} else {
			_ = m.Respond([]byte(`{"problems":[]}`))
		}
	})
	r.must(err)
	r.start(consumer.Config{Concurrency: 1}, strings.Replace(countTask, "{", "{remote: [{subject: checks.count}], ", 1))
	r.send("count", job("first", `{"n":1}`))
	r.sendMany(17, `{"n":13}`) // as many as may wait in this worker
	r.send("count", job("last", `{"n":1}`))
	r.expect("last", `first_try 1 {"n":1}`)
	if o := r.expect("0", "fallback 1 provider"); string(o.Candidate) != `{"n":13}` {
		t.Errorf("the candidate is %s", o.Candidate)
	}
	r.drained()
	r.expectCalls(19)
}
