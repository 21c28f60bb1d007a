package consumer_test

import (
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/consumer"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

// line is a way to the broker that can be cut.
type line struct{ cut atomic.Bool }

func (l *line) Dial(network, address string) (net.Conn, error) {
	if l.cut.Load() {
		return nil, net.ErrClosed
	}
	return net.Dial(network, address)
}

func TestAnAnswerThatWasCutOffReportsTheCallOfTheWorkerThatTookOver(t *testing.T) {
	first, answer := gate(t)
	second, _ := gate(t)
	r := newRig(t, func(c call) turn { return turn{Text: `{"n":1}`, Wait: []<-chan struct{}{first, second}[min(c.N-1, 1)]} })
	var way line
	w := r.build(consumer.Config{AckWait: 2 * time.Second})
	var err error
	w.nc, err = nats.Connect(r.server.URL, nats.SetCustomDialer(&way), nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond))
	r.must(err)
	r.must(w.SetTasks(w.env, r.parse(w, countTask)...))
	r.launch(w)
	r.send("count", job("1", "one"))
	r.awaitCalls(1)

	way.cut.Store(true)
	r.must(w.nc.ForceReconnect())
	answer()
	r.start(quick)
	r.awaitCalls(2)
	way.cut.Store(false)
	if o := r.expect("1", `first_try 1 {"n":1}`); o.Usage.UnconfirmedTokens == 0 {
		t.Error("the second call is not reported")
	}
}

func TestALargeJobThatIsAnsweredBeforeItIsFetchedIsNoBadJob(t *testing.T) {
	held, release := gate(t)
	r := newRig(t, func(call) turn { return turn{Text: `{"n":1}`, Wait: held} })
	r.start(consumer.Config{MaxBytes: 3 << 20})
	var late *wire.Job
	for i, id := range []wire.ID{"a", "b", "late"} { // two of them leave no room for the third
		msg, err := r.store.Queue.Message(r.Context(), "count", &wire.Job{ID: id, Input: wire.Text("one"), Meta: wire.Text(strings.Repeat("x", 1<<20))})
		r.must(err)
		late, err = wire.DecodeJob(msg.Data)
		r.must(err)
		r.send("count", string(msg.Data))
		r.awaitCalls(min(i+1, 2))
	}
	r.eventually("the third job to be claimed", func() bool {
		keys, _ := r.store.Checkpoints.Keys(r.Context(), ">")
		return len(keys) == 3
	})

	theirs, err := r.store.Outcomes.Draft(r.Context(), &wire.Outcome{
		ID: "late", Key: wire.Key("late"), Task: "count", Fingerprint: late.Fingerprint(), Outcome: repair.Outcome{Status: repair.FirstTry},
	}, nil, false)
	r.must(err)
	r.must(r.store.Outcomes.Write(r.Context(), theirs, 0))
	r.must(r.store.Queue.Release(r.Context(), "count", late))
	release()
	if n := r.drained(); n != 3 {
		t.Errorf("%d outcomes for 3 jobs", n)
	}
}
