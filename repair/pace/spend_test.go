package pace_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/pace"
)

const (
	callTokens = 120  // of okReply
	worstCall  = 1410 // of request, or a little above
)

func healthy(latency time.Duration) *provider {
	p := failing(nil, latency, among())
	p.profile.Price = &budget.Price{Input: budget.Dollar, CacheWrite: new(budget.Dollar), Output: budget.Dollar}
	return p
}

// expectSpend wants a cap in tokens kept, and used but for slack.
func expectSpend(t *testing.T, p *provider, limit, slack int) {
	t.Helper()
	if spent := p.count(passed) * callTokens; spent > limit || spent < limit-slack {
		t.Errorf("spent %d tokens of %d", spent, limit)
	}
}

func TestCapIsNeverOverrun(t *testing.T) {
	for _, tokens := range []int{900, 5000, 200_000} {
		for name, limit := range map[string]pace.Cap{"tokens": {Tokens: int64(tokens)}, "usd": {USD: budget.USD(tokens) * budget.Dollar / 1e6}} {
			bubble(t, fmt.Sprint("total/", tokens, name), func(t *testing.T, w *world) {
				p := healthy(100 * time.Millisecond)
				w.caps.Total = limit
				w.submit("t", 1e6)
				k := w.worker(64, "t", pace.Endpoint{Model: p})
				time.Sleep(30 * time.Second)
				expectSpend(t, p, tokens, 500)
				if h := k.Holds(); len(h) != 1 || !h[0].Lasting || h[0].Cure == "" {
					t.Errorf("holds are %+v", h)
				}
				w.expectHolds(t, "spend_cap true")
			})
			bubble(t, fmt.Sprint("hour/", tokens, name), func(t *testing.T, w *world) {
				p := healthy(100 * time.Millisecond)
				w.caps.Hour = limit
				time.Sleep(59 * time.Minute)
				w.submit("t", 1e6)
				w.workers(4, 64, pace.Endpoint{Model: p})
				time.Sleep(30 * time.Second)
				expectSpend(t, p, tokens, 500)
				time.Sleep(time.Minute)
				expectSpend(t, p, 2*tokens, 1000)
				if _, bad := w.tally(); bad > 0 {
					t.Errorf("%d jobs failed", bad)
				}
			})
		}
	}
}

func TestDayCapSurvivesRestarts(t *testing.T) {
	const limit = 600_000
	for name, slack := range map[string]int{"stop": 4 * 2 * worstCall, "crash": limit / 5} {
		bubble(t, name, func(t *testing.T, w *world) {
			p := healthy(10 * time.Millisecond)
			w.caps.Day.Tokens = limit
			w.submit("t", 1e6)
			for range 3 {
				k := w.worker(2, "t", pace.Endpoint{Model: p})
				time.Sleep(2 * time.Second)
				if name == "crash" {
					w.board.cutOff(k.name)
				}
				k.stop()
				time.Sleep(time.Second)
			}
			k := w.worker(8, "t", pace.Endpoint{Model: p})
			time.Sleep(time.Minute)
			expectSpend(t, p, limit, slack)
			if len(k.Holds()) != 1 {
				t.Errorf("holds are %+v", k.Holds())
			}
		})
	}
}

func TestCapHoldsWhileTheBoardIsDown(t *testing.T) {
	bubble(t, "", func(t *testing.T, w *world) {
		p := healthy(100 * time.Millisecond)
		w.caps.Hour.Tokens = 300_000
		w.submit("t", 1e6)
		w.workers(4, 4, pace.Endpoint{Model: p})
		time.Sleep(time.Second)
		w.board.cutOff("pace")
		time.Sleep(time.Minute)
		w.board.cutOff("")
		time.Sleep(time.Minute)
		expectSpend(t, p, 300_000, 500)
	})
}

func TestCapNeverCutsAReply(t *testing.T) {
	bubble(t, "", func(t *testing.T, w *world) {
		p := &provider{answer: func(_ string, req *repair.Request) (repair.Reply, error) {
			return repair.Reply{Cut: req.MaxOutput < 900, Usage: budget.Usage{InputTokens: 100, OutputTokens: min(req.MaxOutput, 900)}}, nil
		}}
		w.caps.Total.Tokens = 1000
		w.submit("t", 1)
		w.worker(4, "t", pace.Endpoint{Model: p})
		w.expect(t, time.Minute, 0, 0)
		w.expectHolds(t, "spend_cap true")
	})
}

// thinker bills thinking outside the output cap, which it knows only once it has been billed.
type thinker struct {
	*provider
	extra atomic.Int64
}

const thinkingTokens = 20_000

func (m *thinker) Profile() repair.Profile { return repair.Profile{ExtraOutput: m.extra.Load()} }

func (m *thinker) Complete(ctx context.Context, req *repair.Request) (repair.Reply, error) {
	reply, err := m.provider.Complete(ctx, req)
	m.extra.Store(thinkingTokens)
	reply.Usage.OutputTokens += thinkingTokens
	return reply, err
}

func TestCapHoldsWhenTheFirstBillIsAboveTheWorstCase(t *testing.T) {
	bubble(t, "", func(t *testing.T, w *world) {
		m := &thinker{provider: healthy(5 * time.Second)}
		w.caps.Total.Tokens = 10*(thinkingTokens+callTokens) + worstCall
		w.submit("t", 1000)
		k := w.worker(64, "t", pace.Endpoint{Model: m})
		w.expect(t, 2*time.Minute, 10, 0)
		if h := k.Holds(); len(h) != 1 || !strings.Contains(h[0].Cure, "up to 201200 tokens spent") {
			t.Errorf("holds are %+v", h)
		}
	})
}

func TestAFirstCallThatHangsUnderACapStopsNobodyForLong(t *testing.T) {
	bubble(t, "", func(t *testing.T, w *world) {
		w.caps.Total.Tokens = 20 * worstCall
		w.submit("t", 10)
		w.worker(64, "t", pace.Endpoint{Model: failing(errHang, 100*time.Millisecond, among("t0"))})
		w.expect(t, 17*time.Second, 9, 0)
	})
}

func TestMoneyCapNeedsAPrice(t *testing.T) {
	f := pace.NewFleet(pace.FleetConfig{Caps: pace.Caps{Total: pace.Cap{USD: budget.Dollar}}})
	_, err := f.Model(pace.Endpoint{Model: failing(nil, 0, among())}).Complete(t.Context(), request("job"))
	if !errors.Is(err, budget.ErrNoPrice) {
		t.Errorf("got %v", err)
	}
}
