package pace_test

import (
	"errors"
	"testing"
	"time"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/pace"
)

// hinting is a one-second window on tokens whose 429s ask for hint, once a fleet has found its rate.
func hinting(hint time.Duration, from time.Time) *provider {
	l := &limiter{kind: "fixed", span: 1, rate: 50, tokens: true}
	return &provider{latency: 200 * time.Millisecond, answer: func(job string, req *repair.Request) (repair.Reply, error) {
		reply, err := l.answer(job, req)
		if e, ok := errors.AsType[*repair.CallError](err); ok && time.Now().After(from) {
			e.RetryAfter = hint
		}
		return reply, err
	}}
}

func TestOnlyOtherJobsGoBeforeAShortHintEnds(t *testing.T) {
	for hint, othersGo := range map[time.Duration]bool{time.Second: true, 2 * time.Second: false} {
		bubble(t, hint.String(), func(t *testing.T, w *world) {
			from := time.Now().Add(15 * time.Second)
			p := hinting(hint, from)
			w.submit("t", 1e6)
			w.workers(4, 64, pace.Endpoint{Model: p})
			time.Sleep(time.Minute)
			p.mu.Lock()
			defer p.mu.Unlock()
			var refusals, early int
			for i, refusal := range p.calls {
				if passed(refusal) || !refusal.at.After(from) {
					continue
				}
				refusals++
				for _, c := range p.calls[i+1:] {
					switch after := c.at.Sub(refusal.at); {
					case after >= hint:
					case c.job == refusal.job:
						t.Errorf("%s was sent again after %v", c.job, after)
					case after > 100*time.Millisecond: // time for the news to go round
						early++
					}
				}
			}
			if refusals == 0 || early > 0 != othersGo {
				t.Errorf("%d calls came before the hints of %d refusals had ended", early, refusals)
			}
		})
	}
}
