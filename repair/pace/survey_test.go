package pace_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/emend/emend/repair/pace"
)

var survey = flag.String("survey", "", "print the use of a kind of rate limit, such as bucket1s, or of all")

// saturate starts four workers at once on an endless backlog. It returns the
// percentages of the limit that they use and of their calls that are refused.
// A burst above one second's counts as part of the limit.
func saturate(t *testing.T, l limiter, latency, length time.Duration) (used, refused float64) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(300 * time.Millisecond) // off the edge of a fixed window
		w, p := newWorld(t), &provider{latency: latency, answer: l.answer}
		w.submit("t", 1e9)
		w.workers(4, max(64, int(l.rate*latency.Seconds()/2)), pace.Endpoint{Model: p, CountsCap: l.countsCap})
		time.Sleep(length)
		allowed := l.rate * length.Seconds()
		if l.kind == "bucket" {
			allowed += l.rate * max(l.span-1, 0)
		}
		p.mu.Lock()
		used = 100 * l.total / allowed
		p.mu.Unlock()
		refused = 100 * float64(p.count(failed)) / float64(p.count(failed)+p.count(passed))
		if _, bad := w.tally(); bad > 0 {
			t.Errorf("%d jobs failed", bad)
		}
	})
	return used, refused
}

func meets(headers bool, used, refused float64) bool {
	if headers {
		return used >= 97 && refused <= 1
	}
	return used >= 90 && refused <= 5
}

func TestSurvey(t *testing.T) {
	if *survey == "" {
		t.Skip("needs -survey")
	}
	kinds := []limiter{
		{kind: "bucket", span: 1}, {kind: "bucket", span: 60}, {kind: "fixed", span: 1}, {kind: "sliding", span: 1},
		{kind: "bucket", span: 1, tokens: true}, {kind: "bucket", span: 1, tokens: true, countsCap: true},
		{kind: "fixed", span: 1, tokens: true}, {kind: "bucket", span: 0.1}, {kind: "fixed", span: 60}, {kind: "sliding", span: 60},
	}
	for _, l := range kinds {
		if !strings.HasPrefix(fmt.Sprintf("%s%vs", l.kind, l.span), strings.TrimPrefix(*survey, "all")) {
			continue
		}
		for _, l.headers = range []bool{false, true} {
			row := fmt.Sprintf("%-7s %3vs tokens=%-5t cap=%-5t headers=%-5t", l.kind, l.span, l.tokens, l.countsCap, l.headers)
			for _, l.rate = range []float64{10, 30, 100} {
				used, refused := saturate(t, l, 200*time.Millisecond, time.Duration(max(30, 2*l.span))*time.Second)
				row += fmt.Sprintf(" | %v/s: %5.1f %4.1f", l.rate, used, refused)
			}
			fmt.Println(row)
		}
	}
}
