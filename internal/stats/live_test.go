package stats

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

// books writes outcomes as workers and reviewers do, and keeps its own account of them.
type books struct {
	t     *testing.T
	store *store.Store
	rand  *rand.Rand

	open                       []*store.Record
	ids                        int
	jobs, fallbacks, decisions int64
	usd                        budget.USD
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// step ends a new job, or retries, approves or discards an open one.
func (b *books) step() {
	ctx := b.t.Context()
	o := []*wire.Outcome{ended(repair.FirstTry), ended(repair.Repaired, "/a"), ended(repair.Fallback, "/a", "/b/0"), ended(repair.Fallback, "")}[b.rand.IntN(4)]
	o.TaskVersion, o.RateLimited = fmt.Sprint("v", b.rand.IntN(2)), b.rand.IntN(3)
	b.ids++
	named(o, b.ids)
	var after uint64
	if len(b.open) > 0 && b.rand.IntN(3) == 0 {
		after = b.replace(o)
	}
	if err := b.store.Outcomes.Write(ctx, must(b.store.Outcomes.Draft(ctx, o, nil, b.rand.IntN(5) == 0)), after); err != nil {
		b.t.Fatal(err)
	}
	if after > 0 && b.rand.IntN(4) > 0 { // or else a crash leaves the item behind
		if err := b.store.Outcomes.CloseReview(ctx, o.Task, o.Key, after); err != nil {
			b.t.Fatal(err)
		}
	}
	switch o.Status {
	case wire.StatusApproved, wire.StatusDiscarded:
		b.decisions++
		return
	case repair.Fallback:
		b.fallbacks++
		b.open = append(b.open, must(b.store.Outcomes.Current(ctx, o.Task, o.Key)))
	}
	b.jobs++
	b.usd += o.Usage.Cost()
}

// replace makes o the successor of the newest open item, and returns that item's sequence.
func (b *books) replace(o *wire.Outcome) uint64 {
	item := b.open[len(b.open)-1]
	b.open = b.open[:len(b.open)-1]
	prior := must(b.store.Outcomes.Load(b.t.Context(), item))
	if b.rand.IntN(2) == 0 {
		*o = *prior
		o.Status = []repair.Status{wire.StatusApproved, wire.StatusDiscarded}[b.rand.IntN(2)]
	}
	o.ID, o.Key = prior.ID, prior.Key
	o.Follow(prior, item.Seq)
	return item.Seq
}

// check has a live view and a fresh scan agree with each other and with the account.
func (b *books) check(live *Live) {
	b.t.Helper()
	q := Query{By: []Dimension{ByVersion, ByModel, ByDay}}
	var followed Report
	natstest.Eventually(b.t, "the live view to catch up", func() bool {
		followed = live.Report(q)
		return followed.CaughtUp && followed.Jobs >= b.jobs && followed.Approved+followed.Discarded >= b.decisions
	})
	fresh := must(Read(b.t.Context(), b.store, q))
	if fresh.Jobs != b.jobs || fresh.Fallback != b.fallbacks || fresh.Approved+fresh.Discarded != b.decisions || *fresh.USD != b.usd {
		b.t.Errorf("got %s\nwant %d jobs, %d fallbacks, %d decisions, $%v", encode(b.t, fresh.Totals), b.jobs, b.fallbacks, b.decisions, b.usd)
	}
	if followed.Series, fresh.Series = nil, nil; !reflect.DeepEqual(followed, fresh) { // a series ends at the time of asking
		b.t.Errorf("live  %s\nfresh %s", encode(b.t, followed), encode(b.t, fresh))
	}
}

func follow(t *testing.T, s *store.Store) *Live {
	live := NewLive(s)
	var running sync.WaitGroup
	running.Go(func() { live.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return live
}

func TestLiveAndFreshScansCountEveryRunOnce(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := natstest.Start(t).Store()
			b := &books{t: t, store: s, rand: rand.New(rand.NewPCG(seed, 0))}
			var views []*Live
			for range 3 {
				views = append(views, follow(t, s))
				for range 50 {
					b.step()
				}
			}
			for _, live := range views {
				b.check(live)
			}
		})
	}
}

func TestLiveOutlastsARestartAndAStrangeMessage(t *testing.T) {
	t.Parallel()
	server := natstest.Start(t)
	b := &books{t: t, store: server.Store(), rand: rand.New(rand.NewPCG(1, 1))}
	live := follow(t, b.store)
	must(natstest.JetStream(b.store).Publish(t.Context(), "emend.results.invoice.x", []byte("not JSON")))
	for range 20 {
		b.step()
	}
	b.check(live)
	server.Stop()
	server.Restart()
	b.store = server.Store()
	for range 20 {
		b.step()
	}
	if b.check(live); live.Report(Query{}).Unreadable != 1 {
		t.Error("the strange message is not reported once")
	}
}

func TestReadCutsAtTheExactTime(t *testing.T) {
	s, now := natstest.Start(t).Store(), time.Now()
	retried := named(ended(repair.FirstTry), 1)
	retried.Follow(with(ended(repair.Fallback, "/a"), func(o *wire.Outcome) { o.Time = now.Add(-20 * day) }), 99)
	if err := s.Outcomes.Write(t.Context(), must(s.Outcomes.Draft(t.Context(), retried, nil, false)), 0); err != nil {
		t.Fatal(err)
	}
	for q, want := range map[*Query][2]int64{
		{Since: now.Add(-20 * day)}:                  {1, 1},
		{Since: now.Add(-20*day + time.Millisecond)}: {1, 0},
		{Until: now.Add(-day), Task: "invoice"}:      {0, 1},
		{Task: "other"}:                              {0, 0},
	} {
		if r := must(Read(t.Context(), s, *q)); [2]int64{r.FirstTry, r.Fallback} != want {
			t.Errorf("%+v: %d first tries and %d fallbacks, want %v", *q, r.FirstTry, r.Fallback, want)
		}
	}
}

// BenchmarkReadMillion reads 1,000,000 outcomes over TCP, with the server in the same process.
func BenchmarkReadMillion(b *testing.B) {
	const outcomes = 1_000_000
	s := natstest.Start(b).Store()
	fill(b.Context(), s, outcomes)
	for _, task := range []string{"", "invoice"} {
		b.Run("task="+task, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if r := must(Read(b.Context(), s, Query{Task: task})); r.Jobs != outcomes {
					b.Fatalf("read %d outcomes", r.Jobs)
				}
			}
		})
	}
}

// fill stores outcomes of which 5% were repaired and 1% fell back.
func fill(ctx context.Context, s *store.Store, n int) {
	js := natstest.JetStream(s)
	for i := range n {
		o := ended(repair.FirstTry)
		switch {
		case i%100 == 0:
			o = ended(repair.Fallback, "/total", "/total", "/lines/1/amount")
		case i%20 == 1:
			o = ended(repair.Repaired, "/total")
		}
		o.Fingerprint = named(o, i).Key
		d := must(s.Outcomes.Draft(ctx, o, nil, false))
		must(js.PublishMsgAsync(&nats.Msg{Subject: d.Subject, Header: d.Header, Data: d.Data}))
		if i%1000 == 999 {
			<-js.PublishAsyncComplete()
		}
	}
}
