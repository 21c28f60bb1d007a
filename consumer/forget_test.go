package consumer_test

import (
	"errors"
	"testing"
	"time"

	"github.com/emend/emend/consumer"
	"github.com/emend/emend/internal/store"
)

func TestForgetOnABusyQueue(t *testing.T) {
	wait, open := gate(t)
	r := newRig(t, func(c call) turn { return turn{Text: document(c), Wait: wait} })
	r.sendMany(3, `{"n":1}`)
	r.send("count", `{"input":{"n":1}}`)
	r.start(consumer.Config{Concurrency: 1})
	r.awaitCalls(1)
	forget := func(id string, want int, wantErr error) {
		t.Helper()
		if n, err := r.store.Cleanup.Forget(t.Context(), "count", id); n != want || !errors.Is(err, wantErr) {
			t.Errorf("forgetting %q erased %d (%v), want %d (%v)", id, n, err, want, wantErr)
		}
	}
	forget("", 0, nil) // which is not the id of the jobs that have none
	forget("2", 1, nil)
	forget("0", 0, store.ErrInProgress)
	time.AfterFunc(100*time.Millisecond, open)
	forget("0", 1, nil)
	if n := r.drained(); n != 2 {
		t.Errorf("%d outcomes, want those of job 1 and of the job without an id", n)
	}
}
