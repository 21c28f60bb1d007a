package consumer_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/emend/emend/consumer"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
)

func TestATaskStartsWhileAnotherHasEverySlotOrByte(t *testing.T) {
	for name, c := range map[string]struct {
		cfg   consumer.Config
		calls int
	}{
		"slots": {consumer.Config{Concurrency: 8}, 8},
		"bytes": {consumer.Config{MaxBytes: int64(4 * len(job("0", strings.Repeat("sheep ", 1000))))}, 4},
	} {
		t.Run(name, func(t *testing.T) {
			never, _ := gate(t)
			r := newRig(t, func(call) turn { return turn{Wait: never} })
			r.addModel("other", echo)
			r.sendMany(10, strings.Repeat("sheep ", 1000))
			r.start(c.cfg, countTask, otherTask)
			r.awaitCalls(c.calls)
			r.send("other", job("1", "yes"))
			r.expectOf("other", wire.Key("1"), `first_try 1 "yes"`)
			r.expectCalls(c.calls)
		})
	}
}

func TestHeldJobsLeaveTheWorker(t *testing.T) {
	r := newRig(t, func(call) turn { return turn{Status: http.StatusUnauthorized} })
	r.sendMany(30, strings.Repeat("sheep ", 1000))
	r.start(consumer.Config{})
	r.awaitHold("bad_key")
	r.awaitStatus("every job to be back in the queue", func(s store.TaskStatus) bool { return s.Queued == 30 })
}

func TestJobsThatWaitOutADelayStopNoOthers(t *testing.T) {
	r := newRig(t, echo)
	r.start(consumer.Config{Concurrency: 2}, strings.Replace(countTask, "{", "{models: [{}, {delay: 1h}], ", 1))
	r.sendMany(50, `{"n":-1}`)
	r.send("count", job("last", `{"n":1}`))
	r.expect("last", `first_try 1 {"n":1}`)
	r.awaitStatus("the others to wait", func(s store.TaskStatus) bool { return s.Waiting == 50 })
	r.expectCalls(51)
}

func TestADelayIsWaitedOutOnce(t *testing.T) {
	r := newRig(t, func(c call) turn { return turn{Text: fmt.Sprintf(`{"n":%d}`, c.N-2)} })
	r.start(consumer.Config{}, strings.Replace(countTask, "{", "{models: [{}, {delay: 300ms}], ", 1))
	r.send("count", job("1", "no sheep"))
	if o := r.expect("1", `repaired 2 {"n":0}`); o.Usage.UnconfirmedTokens != 0 {
		t.Errorf("usage %+v", o.Usage)
	}
	r.drained()
}

func TestOneDocumentThatIsForbiddenGoesToReviewAndHoldsNothing(t *testing.T) {
	r := newRig(t, func(c call) turn {
		if strings.Contains(c.Text(), "DROP TABLE") {
			return turn{Status: http.StatusForbidden}
		}
		return turn{Text: `{"n":1}`}
	})
	w := r.start(consumer.Config{})
	r.send("count", job("odd", "DROP TABLE sheep"))
	r.sendMany(20, "one sheep")
	r.expect("odd", "fallback 0 provider")
	if n := r.drained(); n != 21 || len(w.Holds()) > 0 {
		t.Errorf("%d outcomes, and the holds %v", n, w.Holds())
	}
}
