package limiter_test

import (
	"testing"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/pace/internal/limiter"
)

var size = limiter.Size{Input: 400, Output: 100}

// worker sends calls as fast as its limiter allows, and a thousand a second at most.
type worker struct {
	*limiter.Limiter
	now time.Time
}

func newWorker() *worker { return &worker{limiter.New(), time.Unix(1000, 0)} }

func (w *worker) send() limiter.Call {
	w.now = w.now.Add(time.Millisecond)
	for wait := w.Wait(size, w.now); wait > 0; wait = w.Wait(size, w.now) {
		w.now = w.now.Add(wait)
	}
	return w.Take(size, w.now)
}

// expectRate has calls answered for ten seconds, and compares how many go in a second.
func (w *worker) expectRate(t *testing.T, quota repair.Quota, want float64) {
	t.Helper()
	var calls float64
	for end := w.now.Add(10 * time.Second); w.now.Before(end); calls++ {
		w.Answered(w.send(), budget.Usage{InputTokens: 100, OutputTokens: 20}, quota, w.now)
	}
	if rate := calls / 10; rate < 0.97*want || rate > 1.01*want {
		t.Errorf("%v calls a second, want just under %v", rate, want)
	}
}

func TestTheLowestStatedLimitSetsThePace(t *testing.T) {
	header := repair.Quota{Requests: repair.Allowance{Limit: 1800, Remaining: -1}}
	for want, c := range map[float64]struct {
		config limiter.Config
		quota  repair.Quota
	}{
		1000: {},
		50:   {config: limiter.Config{RPM: 3000}},
		40:   {config: limiter.Config{RPM: 3000, TPM: 40 * 60 * 120}},
		30:   {limiter.Config{RPM: 3000}, header},
		20:   {limiter.Config{RPM: 1200}, header},
	} {
		w := newWorker()
		w.Configure(c.config)
		w.expectRate(t, c.quota, want)
	}
}

func TestABusyPeerGetsHalf(t *testing.T) {
	w := newWorker()
	w.Configure(limiter.Config{RPM: 3000})
	w.Merge([]limiter.Report{{Want: 100}}, 0, time.Time{}, w.now)
	w.expectRate(t, repair.Quota{}, 25)
}

func TestARefusalPausesEveryWorkerOnce(t *testing.T) {
	w, other := newWorker(), newWorker()
	first, second := w.send(), w.send()
	refusal := &repair.CallError{RetryAfter: 3 * time.Second}
	if !w.Record429(first, refusal, w.now) || w.Record429(second, refusal, w.now) {
		t.Error("want one pause for the calls that were in flight together")
	}
	other.Merge([]limiter.Report{w.Report(w.now)}, 0, time.Time{}, w.now)
	if ours, theirs := w.Wait(size, w.now), other.Wait(size, w.now); ours != 3*time.Second || theirs != ours {
		t.Errorf("the workers wait %v and %v", ours, theirs)
	}
}
