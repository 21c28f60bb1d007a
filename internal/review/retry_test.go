package review_test

import (
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/review/reviewtest"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/repairtest"
)

func TestRetryIsPaidForOnce(t *testing.T) {
	r := start(t)
	r.Answer(document, repairtest.Turn{Text: right})
	r.Send("order", `{"id":"1","input":"`+document+`","deadline":"2001-01-01T00:00:00Z","budget":{"tokens":1}}`)
	it := r.Item("order", "1")
	r.Stop()

	var wg sync.WaitGroup
	var sent atomic.Int32
	for range 8 {
		wg.Go(func() {
			_, err := r.Desk.Retry(t.Context(), it, "desk-1", review.Changes{Model: "strong", Budget: budget.Spec{Tokens: new(int64(9000))}})
			if err == nil {
				sent.Add(1)
			} else if !errors.As(err, new(*store.RetryingError)) {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if queued, _ := r.Store.Queue.Counts(t.Context()); sent.Load() != 1 || queued["order"] != 1 {
		t.Fatalf("%d retries went through, and %v are queued", sent.Load(), queued)
	}
	if got := list(r, review.Filter{}, 0); len(got) != 1 || got[0].Retrying.By != "desk-1" {
		t.Errorf("the item is not shown as being retried: %+v", got)
	}

	r.Work(order)
	r.Drain()
	o := r.Outcome("order", "1")
	if o.Status != repair.FirstTry || o.Decision.By != "desk-1" || o.Earlier[0].Reason != it.Reason || len(r.Strong.Calls()) != 1 {
		t.Errorf("got %+v after %d calls", o, len(r.Strong.Calls()))
	}
	if got := list(r, review.Filter{}, 0); len(got) != 0 {
		t.Errorf("still open: %v", got)
	}
}

func TestARetryThatEndsCanBeRepeated(t *testing.T) {
	r := start(t)
	first := r.Fallback("order", "1", document, wrong)
	_, err := r.Desk.Retry(t.Context(), first, "desk-1", review.Changes{})
	r.Must(err)
	r.Drain()
	_, err = r.Desk.Discard(t.Context(), first, "desk-2", "")
	wantError(t, err, "fallen back anew")

	r.Stop()
	for range 2 {
		it := r.Item("order", "1")
		if it.Retrying != nil || it.Seq == first.Seq {
			t.Fatalf("got item %d, retrying %v", it.Seq, it.Retrying)
		}
		_, err = r.Desk.Retry(t.Context(), it, "desk-1", review.Changes{})
		r.Must(err)
		_, err = r.Store.Cleanup.Cancel(t.Context(), "order")
		r.Must(err)
	}
}

// retryInFlight returns an item whose retry gets a valid reply once release is closed.
func retryInFlight(r *reviewtest.Rig) (*review.Item, chan struct{}) {
	r.Helper()
	it := r.Fallback("order", "1", document, wrong)
	release := make(chan struct{})
	r.Answer(document, repairtest.Turn{Text: right, Wait: release})
	_, err := r.Desk.Retry(r.Context(), it, "desk-1", review.Changes{Model: "strong"})
	r.Must(err)
	natstest.Eventually(r, "the call", func() bool { return len(r.Strong.Calls()) == 1 })
	return it, release
}

func TestARetryNeverOverwritesADecision(t *testing.T) {
	r := start(t)
	it, release := retryInFlight(r)
	_, err := r.Desk.Discard(t.Context(), it, "desk-2", "not ours")
	r.Must(err)
	close(release)
	r.Drain()

	_, err = r.Desk.Retry(t.Context(), it, "desk-1", review.Changes{Model: "strong"})
	wantError(t, err, "already discarded by desk-2")
	r.Drain()
	if o := r.Outcome("order", "1"); o.Status != wire.StatusDiscarded || o.Decision.Reason != "not ours" || len(r.Strong.Calls()) != 1 {
		t.Errorf("got %+v after %d calls", o, len(r.Strong.Calls()))
	}
}

func TestRetryRefusesWhatWouldBeABadJob(t *testing.T) {
	r := start(t)
	it := r.Fallback("order", "1", document, wrong)
	for want, changes := range map[string]review.Changes{
		"no model":        {Model: "huge"},
		"above the limit": {Budget: budget.Spec{Attempts: new(11)}},
		"above zero":      {Budget: budget.Spec{Attempts: new(0)}},
		"only a bad_job":  {ID: "2"},
	} {
		_, err := r.Desk.Retry(t.Context(), it, "desk-1", changes)
		if wantError(t, err, want); !errors.Is(err, review.ErrRefused) || r.Item("order", "1").Retrying != nil {
			t.Errorf("%+v: %v", changes, err)
		}
	}
}

func TestAConflictNeverTouchesTheRealOutcome(t *testing.T) {
	r := start(t)
	r.Answer(document, repairtest.Turn{Text: right})
	r.Send("order", `{"id":"1","input":"`+document+`"}`)
	r.Send("order", `{"id":"1","input":{"shop":"Kiosk","total":3}}`)
	it := r.Item("order", "1")

	_, err := r.Desk.Approve(t.Context(), it, "desk-1", json.RawMessage(`{"shop":"Kiosk","total":3}`), "")
	wantError(t, err, "no id of its own")
	_, err = r.Desk.Retry(t.Context(), it, "desk-1", review.Changes{})
	wantError(t, err, "new id")
	_, err = r.Desk.Retry(t.Context(), it, "desk-1", review.Changes{ID: "1b"})
	r.Must(err)
	_, err = r.Desk.Retry(t.Context(), it, "desk-2", review.Changes{ID: "1c"})
	wantError(t, err, `already retried under the id "1b"`)
	r.Drain()

	first, second := r.Outcome("order", "1"), r.Outcome("order", "1b")
	if string(first.Value) != right || string(second.Value) != `{"shop":"Kiosk","total":3}` || len(list(r, review.Filter{}, 0)) != 0 {
		t.Errorf("got %s and %s", first.Value, second.Value)
	}
}

func TestABadJobIsRetriedOnceItIsCorrected(t *testing.T) {
	r := start(t)
	for id, tt := range map[string]struct {
		message string
		changes review.Changes
	}{
		"zero":    {`{"id":"zero","input":` + right + `,"budget":{"attempts":0}}`, review.Changes{Budget: budget.Spec{Attempts: new(1)}}},
		"greedy":  {`{"id":"greedy","input":` + right + `,"budget":{"attempts":99}}`, review.Changes{Budget: budget.Spec{Attempts: new(1)}}},
		"garbled": {`{"input":`, review.Changes{ID: "garbled", Job: `{"input":` + right + `}`}},
	} {
		r.Send("order", tt.message)
		it := r.Item("order", wire.MessageKey([]byte(tt.message)))
		if _, err := r.Desk.Retry(t.Context(), it, "desk-1", review.Changes{}); !errors.Is(err, review.ErrRefused) {
			t.Errorf("%s, unchanged: %v", id, err)
		}
		_, err := r.Desk.Retry(t.Context(), it, "desk-1", tt.changes)
		r.Must(err)
		if r.Drain(); r.Outcome("order", id).Status != repair.FirstTry || len(list(r, review.Filter{}, 0)) != 0 {
			t.Errorf("%s: got %+v", id, r.Outcome("order", id))
		}
	}
}

func TestABadJobIsNotClosedByARetryThatWouldNotRun(t *testing.T) {
	r := start(t)
	message := `{"id":"1","input":"` + document + `","budget":{"attempts":99}}`
	r.Send("order", message)
	r.Fallback("order", "1", document, wrong)
	_, err := r.Desk.Retry(t.Context(), r.Item("order", wire.MessageKey([]byte(message))), "desk-1", review.Changes{Budget: budget.Spec{Attempts: new(5)}})
	if wantError(t, err, "item of its own"); len(list(r, review.Filter{}, 0)) != 2 {
		t.Error("an item was closed")
	}
}
