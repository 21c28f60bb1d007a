package pace_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/pace"
)

func TestUsesTheLimit(t *testing.T) {
	for _, l := range []limiter{
		{kind: "bucket", span: 1, rate: 100},
		{kind: "bucket", span: 1, rate: 20},
		{kind: "bucket", span: 60, rate: 20},
		{kind: "bucket", span: 1, rate: 50, tokens: true},
		{kind: "bucket", span: 1, rate: 50, tokens: true, countsCap: true},
		{kind: "fixed", span: 1, rate: 50},
		{kind: "fixed", span: 1, rate: 100},
		{kind: "sliding", span: 1, rate: 50},
	} {
		for _, l.headers = range []bool{false, true} {
			t.Run(fmt.Sprint(l.kind, l.span, l.rate, l.tokens, l.countsCap, l.headers), func(t *testing.T) {
				if used, refused := saturate(t, l, 100*time.Millisecond, 30*time.Second); !meets(l.headers, used, refused) {
					t.Errorf("used %.1f%% of the limit with %.1f%% refused", used, refused)
				}
			})
		}
	}
}

func TestWorkResumesWhenALongWindowDoes(t *testing.T) {
	if used, refused := saturate(t, limiter{kind: "fixed", span: 60, rate: 30, headers: true}, 200*time.Millisecond, 2*time.Minute); !meets(true, used, refused) {
		t.Errorf("used %.1f%% of the limit with %.1f%% refused", used, refused)
	}
}

// expectRate waits for length, and wants the targets met in that time for a limit of rate.
func expectRate(t *testing.T, p *provider, headers bool, rate float64, length time.Duration) {
	t.Helper()
	good, bad := p.count(passed), p.count(failed)
	time.Sleep(length)
	good, bad = p.count(passed)-good, p.count(failed)-bad
	used, refused := 100*float64(good)/rate/length.Seconds(), 100*float64(bad)/float64(good+bad)
	if t.Logf("used %.1f%% of the limit with %.1f%% refused", used, refused); !meets(headers, used, refused) {
		t.Fail()
	}
}

func TestFollowsChange(t *testing.T) {
	const settle, length = 15 * time.Second, 20 * time.Second
	for _, headers := range []bool{false, true} {
		story := func(name string, f func(t *testing.T, w *world, p *provider, l *limiter)) {
			bubble(t, fmt.Sprint(name, "/headers=", headers), func(t *testing.T, w *world) {
				l := &limiter{kind: "bucket", span: 1, rate: 50, headers: headers}
				f(t, w, &provider{latency: 200 * time.Millisecond, answer: l.answer}, l)
			})
		}
		for _, rate := range []float64{10, 100, 200} {
			story(fmt.Sprint("limit goes to ", rate), func(t *testing.T, w *world, p *provider, l *limiter) {
				w.submit("t", 1e6)
				w.workers(4, 64, pace.Endpoint{Model: p})
				time.Sleep(settle)
				p.mu.Lock()
				l.rate = rate
				p.mu.Unlock()
				time.Sleep(settle)
				expectRate(t, p, headers, rate, length)
			})
		}
		story("workers join and die", func(t *testing.T, w *world, p *provider, l *limiter) {
			w.submit("t", 1e6)
			first := w.workers(2, 64, pace.Endpoint{Model: p})
			time.Sleep(settle)
			w.workers(2, 64, pace.Endpoint{Model: p})
			expectRate(t, p, headers, l.rate, length)
			w.board.cutOff(first[0].name)
			first[0].stop()
			expectRate(t, p, false, l.rate, length) // its share lies unused until the others miss it
			expectRate(t, p, headers, l.rate, length)
		})
		story("uneven demand", func(t *testing.T, w *world, p *provider, l *limiter) {
			w.submit("t", 1e6)
			w.worker(64, "t", pace.Endpoint{Model: p})
			w.workers(2, 1, pace.Endpoint{Model: p})
			w.worker(64, "idle", pace.Endpoint{Model: p})
			expectRate(t, p, headers, l.rate, length)
		})
		story("board down", func(t *testing.T, w *world, p *provider, l *limiter) {
			w.submit("t", 1e6)
			w.workers(4, 64, pace.Endpoint{Model: p})
			time.Sleep(settle)
			w.board.cutOff("pace")
			expectRate(t, p, false, l.rate, length)
		})
	}
}

func TestHeadersCorrectTheTokenCount(t *testing.T) {
	for _, counts := range []bool{false, true} {
		bubble(t, fmt.Sprint(counts), func(t *testing.T, w *world) {
			l := &limiter{kind: "bucket", span: 1, rate: 50, headers: true, tokens: true, countsCap: counts}
			p := &provider{latency: 200 * time.Millisecond, answer: l.answer}
			w.submit("t", 1e6)
			w.workers(4, 64, pace.Endpoint{Model: p, CountsCap: !counts})
			expectRate(t, p, true, l.rate, 30*time.Second)
		})
	}
}

func TestVagueHeadersDoNotMakeTheCapCount(t *testing.T) {
	bubble(t, "", func(t *testing.T, w *world) {
		l := &limiter{kind: "bucket", span: 1, rate: 20, headers: true, tokens: true}
		p := &provider{latency: 200 * time.Millisecond, answer: func(job string, req *repair.Request) (repair.Reply, error) {
			reply, err := l.answer(job, req)
			reply.Quota.Tokens.Reset = time.Second
			return reply, err
		}}
		w.submit("t", 1e6)
		w.workers(4, 64, pace.Endpoint{Model: p})
		expectRate(t, p, true, l.rate, time.Minute)
	})
}

func TestConfiguredLimit(t *testing.T) {
	for name, e := range map[string]pace.Endpoint{"rpm": {RPM: 1200}, "tpm": {TPM: 1200 * callTokens}} {
		bubble(t, name, func(t *testing.T, w *world) {
			p := healthy(200 * time.Millisecond)
			e.Model = p
			w.submit("t", 1e6)
			w.workers(4, 64, e)
			time.Sleep(time.Minute)
			if n := p.count(passed); n > 1200 || n < 1164 {
				t.Errorf("%d calls in a minute, want just under 1200", n)
			}
			w.locked(func() {
				if waiting := w.pulled["t"] - len(w.ends); waiting > 30 || w.left > 260 {
					t.Errorf("%d jobs wait in workers; %d were sent back", waiting, w.left)
				}
			})
		})
	}
}

func TestHeadersOfAnErrorSetNoPace(t *testing.T) {
	bubble(t, "", func(t *testing.T, w *world) {
		e := *err500
		e.Quota.Requests = repair.Allowance{Limit: 20}
		w.submit("t", 100)
		w.workers(1, 16, pace.Endpoint{Model: failing(&e, 0, between(0, time.Second))})
		w.expect(t, 3*time.Second, 100, 0)
	})
}

func TestRampReachesEverySlotSoon(t *testing.T) {
	for lag, within := range map[time.Duration]time.Duration{0: 400 * time.Millisecond, time.Second: 3 * time.Second} {
		bubble(t, lag.String(), func(t *testing.T, w *world) {
			p := healthy(time.Minute)
			w.board.lag = lag
			w.worker(2000, "t", pace.Endpoint{Model: p})
			time.Sleep(2 * time.Second)
			w.submit("t", 2000)
			time.Sleep(within / 2)
			early := p.count(passed)
			time.Sleep(within / 2)
			if n := p.count(passed); early > 1000 || n != 2000 {
				t.Errorf("%d calls were in flight after %v, and %d half way", n, within, early)
			}
		})
	}
}

func TestPauseIsShared(t *testing.T) {
	bubble(t, "", func(t *testing.T, w *world) {
		n := 0
		p := failing(&repair.CallError{Fault: repair.Limited, RetryAfter: 3 * time.Second}, 100*time.Millisecond, func(string) bool { n++; return n == 500 })
		w.submit("t", 5000)
		w.workers(4, 8, pace.Endpoint{Model: p})
		w.expect(t, 21*time.Second, 5000, 0)
		p.mu.Lock()
		at := p.calls[499].at
		p.mu.Unlock()
		if early := p.count(func(c sentCall) bool { d := c.at.Sub(at); return d > 50*time.Millisecond && d < 3*time.Second }); early > 0 {
			t.Errorf("%d calls came during the pause", early)
		}
		w.board.mu.Lock()
		defer w.board.mu.Unlock()
		if w.board.puts > 250 {
			t.Errorf("%d writes to the board for 5000 calls", w.board.puts)
		}
	})
}

func TestShortHintsStayShort(t *testing.T) {
	bubble(t, "", func(t *testing.T, w *world) {
		n := 0
		p := failing(&repair.CallError{Fault: repair.Limited, RetryAfter: 20 * time.Millisecond}, 0, func(string) bool { n++; return n%5 == 0 })
		w.submit("t", 200)
		w.workers(1, 16, pace.Endpoint{Model: p})
		w.expect(t, 6*time.Second, 200, 0) // about 4 s with jitter; a second for each refusal would make 50
	})
}

func TestTasksTakeTurns(t *testing.T) {
	bubble(t, "", func(t *testing.T, w *world) {
		p := healthy(100 * time.Millisecond)
		w.submit("backfill", 1e6)
		w.worker(64, "backfill live", pace.Endpoint{Model: p, RPM: 600})
		time.Sleep(20 * time.Second)
		w.submit("live", 20)
		time.Sleep(5 * time.Second)
		if n := p.count(func(c sentCall) bool { return strings.HasPrefix(c.job, "live") }); n != 20 {
			t.Errorf("%d of 20 live jobs were served", n)
		}
	})
}

type instant struct{}

func (instant) Profile() repair.Profile { return repair.Profile{} }

func (instant) Complete(context.Context, *repair.Request) (repair.Reply, error) { return okReply, nil }

func BenchmarkFreePath(b *testing.B) {
	m := pace.NewFleet(pace.FleetConfig{}).Model(pace.Endpoint{Model: instant{}})
	ctx, req := b.Context(), request("job")
	b.ReportAllocs()
	for b.Loop() {
		if _, err := m.Complete(ctx, req); err != nil {
			b.Fatal(err)
		}
	}
}
