package pace_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/pace"
	"github.com/emend/emend/repair/repairtest"
)

func isCanary(job string) bool {
	return repairtest.Call{Messages: []repair.Message{{Text: job}}}.IsCanary()
}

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

func TestAnOutageCostsAJobOneLostCall(t *testing.T) {
	for _, dislike := range []error{nil, errRejected} {
		for _, jobs := range []int{1, 2, 5} {
			bubble(t, fmt.Sprint(jobs, dislike), func(t *testing.T, w *world) {
				p := disliking(failing(errCut, 0, between(0, 10*time.Minute)), dislike)
				w.submit("t", jobs)
				w.workers(2, 4, pace.Endpoint{Model: p})
				w.expect(t, 10*time.Minute, 0, 0)
				if n := p.count(func(c sentCall) bool { return c.job == "t0" }); n != 1 {
					t.Errorf("the job lost %d calls", n)
				}
				w.expect(t, 10*time.Minute+30*time.Second, jobs, 0)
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

func TestAProviderThatRefusesEveryJobHoldsItsTask(t *testing.T) {
	bubble(t, "", func(t *testing.T, w *world) {
		refused := &repair.CallError{Fault: repair.Refused, Cause: "content_filter", Status: 403}
		blocked := between(0, time.Minute)
		w.submit("t", 500)
		k := w.worker(16, "t", pace.Endpoint{Model: failing(refused, 0, blocked)})
		w.expect(t, 59*time.Second, 0, 7)
		if h := k.Holds(); len(h) != 1 || h[0].Cause != "content_filter" || !h[0].Lasting {
			t.Errorf("holds are %+v", h)
		}
		w.expect(t, 2*time.Minute, 493, 7)
	})
}

func TestManyBadJobsInARowBlockNoOthersForLong(t *testing.T) {
	bubble(t, "", func(t *testing.T, w *world) {
		var bad []string
		for i := range 20 {
			bad = append(bad, fmt.Sprint("t", i))
		}
		w.submit("t", 100)
		w.workers(1, 16, pace.Endpoint{Model: failing(errRejected, 20*time.Millisecond, among(bad...))})
		w.expect(t, 15*time.Second, 80, 20)
	})
}

func TestAHoldShowsTheProvidersWordsWithoutTheDocument(t *testing.T) {
	const said = "Invalid value for 'top_k' in the request"
	for name, rejectsCanary := range map[string]bool{"of the canary": true, "of a job": false} {
		bubble(t, name, func(t *testing.T, w *world) {
			p := &provider{answer: func(job string, req *repair.Request) (repair.Reply, error) {
				if isCanary(job) && !rejectsCanary {
					return okReply, nil
				}
				e := *errRejected
				e.Detail = fmt.Sprintf("%s: %.10q", said, req.Messages[1].Text)
				return repair.Reply{}, &e
			}}
			w.submit("t", 20)
			k := w.worker(16, "t", pace.Endpoint{Model: p})
			w.expect(t, 10*time.Second, 0, 0)
			if h := k.Holds(); len(h) != 1 || !strings.HasPrefix(h[0].Detail, said) || strings.Contains(h[0].Detail, "word") {
				t.Errorf("holds are %+v", h)
			}
		})
	}
}
