package consumer_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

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

func TestAValidatorIsNotProbedWithAForgottenJob(t *testing.T) {
	r := newRig(t, echo)
	var secrets, failures atomic.Int32
	_, err := r.store.Conn().Subscribe("checks.count", func(m *nats.Msg) {
		request := string(m.Data)
		if strings.Contains(request, "secret") {
			secrets.Add(1)
		}
		if strings.Contains(request, "13") {
			failures.Add(1)
			_ = m.Respond([]byte("Traceback"))
			return
		}
		_ = m.Respond([]byte(`{"problems":[]}`))
	})
	r.must(err)
	r.start(consumer.Config{}, with(countTask, "remote: [{subject: checks.count}]"))
	r.send("count", job("erased", `{"n":1,"note":"secret"}`))
	r.drained()
	_, err = r.store.Cleanup.Forget(t.Context(), "count", "erased")
	r.must(err)

	r.send("count", job("unlucky", `{"n":13}`))
	r.eventually("a second try", func() bool { return failures.Load() > 1 })
	if n := secrets.Load(); n != 1 {
		t.Fatalf("the validator got the erased job %d times, want once", n)
	}

	r.send("count", job("next", `{"n":2}`))
	r.expect("unlucky", "fallback 1 provider")
}
