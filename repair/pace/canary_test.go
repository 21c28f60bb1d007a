package pace_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/pace"
)

func isCanary(job string) bool { return !strings.HasPrefix(job, "t") }

// disliking has p answer canaries with err, when it would have served them.
func disliking(p *provider, err error) *provider {
	answer := p.answer
	p.answer = func(job string, req *repair.Request) (repair.Reply, error) {
		reply, failure := answer(job, req)
		if failure == nil && isCanary(job) {
			failure = err
		}
		return reply, failure
	}
	return p
}

func TestAJobWithNoCallToSpareResumesUnaided(t *testing.T) {
	for _, dislike := range []error{nil, errRejected} {
		for _, jobs := range []int{1, 2, 5} {
			bubble(t, fmt.Sprint(jobs, dislike), func(t *testing.T, w *world) {
				p := disliking(failing(errCut, 0, between(0, time.Hour)), dislike)
				w.submit("t", jobs)
				w.workers(2, 4, pace.Endpoint{Model: p})
				w.expect(t, time.Hour, 0, 0)
				if n := p.count(func(c sentCall) bool { return c.job == "t0" }); n != spareCalls {
					t.Errorf("the job lost %d calls, want %d", n, spareCalls)
				}
				w.expect(t, time.Hour+30*time.Second, jobs, 0)
			})
		}
	}
}

func TestAnOutageAtTheEndOfABatchBlamesNoJob(t *testing.T) {
	for _, err := range []*repair.CallError{err500, errCut} {
		for _, left := range []int{1, 2, 5} {
			bubble(t, fmt.Sprint(err.Cause, left), func(t *testing.T, w *world) {
				n, down := 0, between(0, 5*time.Minute)
				w.submit("t", 10)
				w.workers(1, 16, pace.Endpoint{Model: failing(err, 200*time.Millisecond, func(job string) bool { n++; return n > 10-left && down(job) })})
				w.expect(t, 5*time.Minute, 10-left, 0)
				w.expect(t, 6*time.Minute, 10, 0)
			})
		}
	}
}

func TestAnOutageThatSparesTheCanaryBlamesNoBacklog(t *testing.T) {
	bubble(t, "", func(t *testing.T, w *world) {
		down := between(time.Second, 5*time.Minute)
		w.submit("t", 200)
		w.workers(1, 2, pace.Endpoint{Model: failing(err500, 100*time.Millisecond, func(job string) bool { return !isCanary(job) && down(job) })})
		w.expect(t, 6*time.Minute, 200, 0)
	})
}

func TestALastJobIsBlamedThoughTheCanaryIsDisliked(t *testing.T) {
	bubble(t, "", func(t *testing.T, w *world) {
		w.submit("t", 10)
		w.workers(1, 16, pace.Endpoint{Model: disliking(failing(err500, 200*time.Millisecond, among("t9")), errRejected)})
		w.expect(t, 9*time.Second, 9, 1)
	})
}
