package pace_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/pace"
)

var (
	err500      = &repair.CallError{Fault: repair.Down, Cause: "down", Status: 500}
	err503      = &repair.CallError{Fault: repair.Down, Cause: "down", Status: 503}
	errCut      = &repair.CallError{Fault: repair.Down, Cause: "cut", Unconfirmed: true}
	errNoHost   = &repair.CallError{Fault: repair.Down, Cause: "unreachable"}
	errBadKey   = &repair.CallError{Fault: repair.Blocked, Cause: "bad_key", Status: 401, Cure: "set the key"}
	errRejected = &repair.CallError{Fault: repair.Rejected, Cause: "rejected", Status: 422}
	err429      = &repair.CallError{Fault: repair.Limited, Cause: "rate_limit", Status: 429, RetryAfter: time.Second}
)

// failing is a provider that gives err whenever bad says so.
func failing(err error, latency time.Duration, bad func(job string) bool) *provider {
	return &provider{profile: repair.Profile{Name: "m"}, latency: latency, answer: func(job string, _ *repair.Request) (repair.Reply, error) {
		if bad(job) {
			return repair.Reply{}, err
		}
		return okReply, nil
	}}
}

func between(from, to time.Duration) func(string) bool {
	start := time.Now()
	return func(string) bool { return time.Since(start) >= from && time.Since(start) < to }
}

func among(jobs ...string) func(string) bool {
	return func(job string) bool { return slices.Contains(jobs, job) }
}

// byChance fails calls with the odds, but no job's more than seven times in a row:
// nothing tells a job with worse luck from a poison one.
func byChance(seed uint64, odds float64) func(string) bool {
	rng := rand.New(rand.NewPCG(seed, 0))
	inARow := map[string]int{}
	return func(job string) bool {
		if rng.Float64() < odds && inARow[job] < 7 {
			inARow[job]++
			return true
		}
		inARow[job] = 0
		return false
	}
}

func bubble(t *testing.T, name string, f func(*testing.T, *world)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { f(t, newWorld(t)) }) })
}

func (w *world) expect(t *testing.T, after time.Duration, good, bad int) {
	t.Helper()
	time.Sleep(after - time.Since(w.start))
	if g, b := w.tally(); g != good || b != bad {
		t.Errorf("after %v, %d jobs passed and %d failed; want %d and %d", after, g, b, good, bad)
	}
}

func (w *world) expectHolds(t *testing.T, want ...string) {
	t.Helper()
	w.locked(func() {
		if !slices.Equal(w.holds, want) {
			t.Errorf("holds were %q, want %q", w.holds, want)
		}
	})
}

func TestOutageHoldsTheQueue(t *testing.T) {
	for _, err := range []*repair.CallError{err500, errCut, errNoHost, errBadKey, errHang, err429} {
		for _, workers := range []int{1, 4} {
			bubble(t, fmt.Sprint(err.Cause, workers), func(t *testing.T, w *world) {
				const slots, length = 16, 5 * time.Minute
				p := failing(err, time.Second, between(2*time.Second, length))
				w.submit("t", 500)
				all := w.workers(workers, slots, pace.Endpoint{Model: p})
				time.Sleep(length - time.Second)
				for _, k := range all {
					if h := k.Holds(); len(h) != 1 || h[0].Model != "m" || h[0].Cure == "" || h[0].Lasting != (err == errBadKey) {
						t.Errorf("holds are %+v", h)
					}
				}
				wasted := p.count(func(c sentCall) bool { return failed(c) && !isCanary(c.job) })
				if inFlight := workers * slots; wasted > inFlight+45 && err != errHang || wasted > 2*inFlight+15 && err == errHang {
					t.Errorf("%d calls were wasted with %d in flight", wasted, inFlight)
				}
				if canaries := p.count(func(c sentCall) bool { return isCanary(c.job) }); canaries > 30*workers {
					t.Errorf("%d canaries were sent", canaries)
				}
				checkProbes(t, p, w.start.Add(2*time.Minute), err != err429)
				w.expect(t, length+30*time.Second+jobTimeout+time.Minute, 500, 0)
				w.expectHolds(t, slices.Concat(slices.Repeat([]string{err.Cause + " true"}, workers), slices.Repeat([]string{err.Cause + " false"}, workers))...)
			})
		}
	}
}

// checkProbes wants no probe overdue and, in an outage, none with a document.
func checkProbes(t *testing.T, p *provider, from time.Time, outage bool) {
	t.Helper()
	var last sentCall
	p.count(func(c sentCall) bool {
		gap := c.at.Sub(last.at)
		if last.at.After(from) && (gap > time.Minute || outage && !isCanary(c.job)) {
			t.Errorf("probe by %s came %v after that by %s", c.job, gap, last.job)
		}
		last = c
		return false
	})
}

func TestBlipEndsQuickly(t *testing.T) {
	bubble(t, "", func(t *testing.T, w *world) {
		w.submit("t", 300)
		w.workers(4, 16, pace.Endpoint{Model: failing(err503, 10*time.Millisecond, between(0, 300*time.Millisecond))})
		w.expect(t, 1200*time.Millisecond, 300, 0)
	})
}

func TestLoneJob(t *testing.T) {
	for _, err := range []*repair.CallError{err500, errCut, errNoHost, err429} {
		bubble(t, "passes after a few "+err.Cause, func(t *testing.T, w *world) {
			n := 0
			w.submit("t", 1)
			w.workers(1, 4, pace.Endpoint{Model: failing(err, 0, func(string) bool { n++; return n <= 4 })})
			w.expect(t, 4*max(err.RetryAfter, 250*time.Millisecond)+100*time.Millisecond, 1, 0)
		})
	}
	for _, err := range []*repair.CallError{err500, errCut, errNoHost, errBadKey, err429} {
		bubble(t, "outlasts "+err.Cause, func(t *testing.T, w *world) {
			w.submit("t", 1)
			w.workers(2, 4, pace.Endpoint{Model: failing(err, 0, between(50*time.Millisecond, 10*time.Minute))})
			w.expect(t, 60*time.Millisecond, 1, 0)
			w.submit("t", 1)
			w.expect(t, 10*time.Minute, 1, 0)
			w.expect(t, 10*time.Minute+30*time.Second, 2, 0)
		})
	}
	for _, err := range []*repair.CallError{errHang, errRejected} {
		bubble(t, "owns "+err.Cause, func(t *testing.T, w *world) {
			p := failing(err, 0, among("t0"))
			w.submit("t", 1)
			w.workers(1, 4, pace.Endpoint{Model: p})
			w.expect(t, jobTimeout+time.Second, 0, 1)
			if n, want := p.count(failed), map[*repair.CallError]int{errHang: 1, errRejected: 2}[err]; n != want {
				t.Errorf("%d calls, want %d", n, want)
			}
		})
	}
}

func TestPoisonJobs(t *testing.T) {
	cases := map[string]struct {
		jobs, slots int
		poison      []string
	}{
		"first":         {40, 16, []string{"t0"}},
		"first, 1 slot": {10, 1, []string{"t0"}},
		"middle":        {2000, 16, []string{"t50"}},
		"last":          {10, 16, []string{"t9"}},
		"the last few":  {10, 16, []string{"t6", "t7", "t8", "t9"}},
		"last, 1 slot":  {10, 1, []string{"t9"}},
		"at the head":   {60, 16, []string{"t0", "t1", "t2", "t3", "t4", "t5"}},
		"scattered":     {200, 16, []string{"t3", "t40", "t41", "t90", "t120"}},
	}
	within := map[*repair.CallError]time.Duration{err500: 9 * time.Second, errCut: 9 * time.Second, errRejected: 4 * time.Second, errHang: 2*jobTimeout + 4*time.Second}
	for name, c := range cases {
		for err, limit := range within {
			for _, workers := range []int{1, 4} {
				bubble(t, fmt.Sprint(name, "/", err.Cause, workers), func(t *testing.T, w *world) {
					w.submit("t", c.jobs)
					all := w.workers(workers, c.slots, pace.Endpoint{Model: failing(err, 20*time.Millisecond, among(c.poison...))})
					if err != errHang || c.slots > 1 {
						time.Sleep(4 * time.Second)
						if good, _ := w.tally(); good != c.jobs-len(c.poison) {
							t.Errorf("only %d healthy jobs passed", good)
						}
					}
					w.expect(t, limit, c.jobs-len(c.poison), len(c.poison))
					expectBlamed(t, w.ending(c.poison[0]), err, all)
				})
			}
		}
	}
}

// expectBlamed wants a job to have ended with its own error, and no hold left.
func expectBlamed(t *testing.T, e ending, want error, workers []*worker) {
	t.Helper()
	if fmt.Sprint(e.err) != want.Error() {
		t.Errorf("ended with %v, want %v", e.err, want)
	}
	for _, k := range workers {
		if h := k.Holds(); len(h) > 0 {
			t.Errorf("holds are left: %+v", h)
		}
	}
}

func TestOnlyOneJobIsRefused(t *testing.T) {
	for _, err := range []*repair.CallError{err429, errBadKey} {
		bubble(t, err.Cause, func(t *testing.T, w *world) {
			w.submit("t", 500)
			w.workers(1, 16, pace.Endpoint{Model: failing(err, 20*time.Millisecond, among("t20"))})
			w.expect(t, 2*time.Minute, 499, 1)
			if e, _ := errors.AsType[*repair.CallError](w.ending("t20").err); e == nil || e.Blame != repair.BlameJob {
				t.Errorf("ended with %v", e)
			}
			if after := w.ending("t499").after; after > 7*time.Second {
				t.Errorf("the others took %v", after)
			}
		})
	}
}

func TestFlakyProviderFailsNoJob(t *testing.T) {
	for seed := range uint64(11) {
		err, odds := []*repair.CallError{err500, err503, err429}[seed%3], []float64{0.02, 0.1, 0.3, 0.5}[seed/3]
		bubble(t, fmt.Sprint(err.Status, "/", odds), func(t *testing.T, w *world) {
			w.submit("t", 400)
			w.workers(2, 32, pace.Endpoint{Model: failing(err, 300*time.Millisecond, byChance(seed, odds))})
			for good, bad := 0, 0; good+bad < 400 && time.Since(w.start) < 20*time.Minute; good, bad = w.tally() {
				time.Sleep(time.Second)
			}
			w.expect(t, 0, 400, 0)
		})
	}
}

func TestFlappingProviderFailsNoJob(t *testing.T) {
	bubble(t, "", func(t *testing.T, w *world) {
		p := failing(err500, 500*time.Millisecond, func(string) bool { return time.Since(w.start)%(13*time.Second) < 10*time.Second })
		w.submit("t", 300)
		w.workers(2, 16, pace.Endpoint{Model: p})
		w.expect(t, 10*time.Minute, 300, 0)
	})
}

func TestWorkerWithBadKeyHoldsOnlyItself(t *testing.T) {
	for _, err := range []*repair.CallError{errBadKey, errNoHost, err500} {
		bubble(t, err.Cause, func(t *testing.T, w *world) {
			w.submit("t", 1000)
			sick := w.worker(16, "t", pace.Endpoint{Model: failing(err, 0, between(0, time.Hour))})
			well := w.worker(16, "t", pace.Endpoint{Model: failing(err, 200*time.Millisecond, among())})
			time.Sleep(5 * time.Second)
			if len(sick.Holds()) != 1 || len(well.Holds()) != 0 {
				t.Errorf("holds %+v and %+v", sick.Holds(), well.Holds())
			}
			w.expect(t, time.Minute, 1000, 0)
		})
	}
}

func TestRejectedTaskIsHeldAlone(t *testing.T) {
	for _, slots := range []int{1, 16} {
		bubble(t, fmt.Sprint(slots), func(t *testing.T, w *world) {
			broken := between(0, time.Minute)
			p := failing(errRejected, 20*time.Millisecond, func(job string) bool { return strings.HasPrefix(job, "bad") && broken(job) })
			w.submit("bad", 100)
			w.submit("good", 100)
			k := w.worker(slots, "bad good", pace.Endpoint{Model: p})
			w.expect(t, time.Minute, 100, 0)
			if h := k.model.Holds("bad"); len(k.model.Holds("good")) > 0 || len(h) != 1 || h[0].Task != "bad" || !h[0].Lasting || h[0].Cure == "" {
				t.Errorf("holds are %+v", h)
			}
			k.Resume()
			w.expect(t, time.Minute+5*time.Second, 200, 0)
			w.expectHolds(t, "rejected true", "rejected false")
		})
	}
}

func TestLongRetryAfter(t *testing.T) {
	bubble(t, "", func(t *testing.T, w *world) {
		p := failing(&repair.CallError{Fault: repair.Limited, Cause: "rate_limit", RetryAfter: time.Hour}, 0, between(0, 90*time.Second))
		w.submit("t", 100)
		k := w.worker(16, "t", pace.Endpoint{Model: p})
		time.Sleep(50 * time.Second)
		if h := k.Holds(); len(h) != 1 || !h[0].Lasting || time.Until(h[0].Until) < 59*time.Minute || p.count(failed) != 1 {
			t.Errorf("%d calls, holds %+v", p.count(failed), h)
		}
		w.expect(t, 2*time.Minute, 100, 0)
	})
}

func TestJobsComeBackEverLaterWhileAProbeHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := pace.NewFleet(pace.FleetConfig{}).Model(pace.Endpoint{Model: failing(errHang, 0, between(0, time.Hour))})
		req := request("job")
		req.Timeout = time.Second
		go model.Complete(t.Context(), req) //nolint:errcheck // it ends with the test
		time.Sleep(45 * time.Second)        // the call and its canary have timed out, and a probe is in flight
		_, err := model.Acquire(t.Context(), "t", request("other"))
		if wait, ok := errors.AsType[*pace.WaitError](err); !ok || time.Until(wait.Until) < 5*time.Second {
			t.Errorf("got %#v", err)
		}
	})
}

func TestFailover(t *testing.T) {
	for _, err := range []*repair.CallError{err503, errBadKey, errCut} {
		bubble(t, err.Cause, func(t *testing.T, w *world) {
			primary, spare := failing(err, 100*time.Millisecond, between(0, 10*time.Second)), failing(err, 100*time.Millisecond, among())
			primary.profile.Price = &budget.Price{Input: 1, Output: 9}
			spare.profile = repair.Profile{Name: "spare", Price: &budget.Price{Input: 5, Output: 2}}
			w.submit("t", 1)
			k := w.worker(8, "t", pace.Endpoint{Model: primary}, pace.Endpoint{Model: spare})
			w.expect(t, time.Second, 1, 0)
			w.submit("t", 1499)
			w.expect(t, 25*time.Second, 1500, 0)
			for job, want := range map[string]*provider{"t0": spare, "t300": spare, "t1499": primary} {
				if r := w.ending(job).reply; r.Model != want.profile.Name || r.Price != want.profile.Price {
					t.Errorf("%s was answered by %q, want %q", job, r.Model, want.profile.Name)
				}
			}
			if p := k.model.Profile().Price; p.DearestInput() != (budget.Price{Input: 5}).DearestInput() || p.Output != 9 {
				t.Errorf("price is %+v, want the dearer of each", p)
			}
		})
	}
}

func TestHoldsNameEachEndpointThatStopsAModel(t *testing.T) {
	bubble(t, "", func(t *testing.T, w *world) {
		endpoint := func(name, key string) pace.Endpoint {
			p := failing(errBadKey, 0, between(0, time.Hour))
			p.profile.Name = name
			return pace.Endpoint{Model: p, Key: key}
		}
		w.submit("t", 10)
		k := w.worker(4, "t", endpoint("m", "one"), endpoint("spare", "two"))
		time.Sleep(time.Second)
		if h := k.Model(endpoint("twin", "one"), endpoint("spare", "two")).Holds("t"); len(h) != 2 || h[0].Model != "twin" || h[1].Model != "spare" {
			t.Errorf("holds are %+v", h)
		}
		if h := k.Model(endpoint("free", "three"), endpoint("spare", "two")).Holds("t"); len(h) != 0 {
			t.Errorf("a model that works has the holds %+v", h)
		}
	})
}

func TestAHoldDiesWithItsWorker(t *testing.T) {
	bubble(t, "", func(t *testing.T, w *world) {
		const length = 3 * time.Minute
		e := pace.Endpoint{Model: failing(errBadKey, 0, between(0, length))}
		w.submit("t", 10)
		first := w.worker(4, "t", e)
		time.Sleep(length)
		w.board.cutOff(first.name)
		first.stop()
		w.worker(4, "u", e)
		w.worker(4, "u", e)
		time.Sleep(100 * time.Millisecond)
		w.submit("u", 10)
		w.expect(t, length+3*time.Second, 10, 0)
	})
}

func TestDeadlineEndsAnyWait(t *testing.T) {
	for name, e := range map[string]error{"outage": err500, "key": errBadKey, "pause": err429, "rejection": errRejected, "rpm": nil} {
		bubble(t, name, func(t *testing.T, w *world) {
			m := pace.NewFleet(pace.FleetConfig{}).Model(pace.Endpoint{Model: failing(e, 0, func(job string) bool { return job == "late" }), RPM: map[bool]int64{true: 1}[e == nil]})
			if _, err := m.Complete(t.Context(), request("first")); err != nil {
				t.Fatal(err)
			}
			ctx, cancel := context.WithDeadline(t.Context(), w.start.Add(1700*time.Millisecond))
			defer cancel()
			_, err := m.Complete(ctx, request("late"))
			if took := time.Since(w.start); !errors.Is(err, context.DeadlineExceeded) || took != 1700*time.Millisecond {
				t.Errorf("ended after %v with %v", took, err)
			}
		})
	}
}
