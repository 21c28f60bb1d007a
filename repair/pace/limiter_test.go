package pace_test

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
)

// limiter is a provider's rate limit, of one of the usual kinds.
type limiter struct {
	kind      string  // bucket, fixed or sliding
	span      float64 // seconds of burst, or of a window
	rate      float64 // calls a second; with tokens, calls of the mean size
	headers   bool
	tokens    bool
	countsCap bool

	used  float64
	at    time.Time
	log   []use
	rng   *rand.Rand
	total float64 // accepted, in calls of the mean size
}

type use struct {
	at   time.Time
	cost float64
}

// advance gives back what time has freed, and is the time until all is.
func (l *limiter) advance(now time.Time, rate float64) time.Duration {
	span := time.Duration(l.span * float64(time.Second))
	defer func() { l.at = now }()
	switch l.kind {
	case "bucket":
		l.used = min(max(l.used-rate*now.Sub(l.at).Seconds(), 0), rate*l.span)
		return time.Duration(l.used / rate * float64(time.Second))
	case "fixed":
		if now.Truncate(span).After(l.at) {
			l.used = 0
		}
		return now.Truncate(span).Add(span).Sub(now)
	}
	for len(l.log) > 0 && now.Sub(l.log[0].at) >= span {
		l.used, l.log = l.used-l.log[0].cost, l.log[1:]
	}
	return span
}

func (l *limiter) answer(_ string, req *repair.Request) (repair.Reply, error) {
	if l.rng == nil {
		l.rng = rand.New(rand.NewPCG(3, 4))
	}
	reply := repair.Reply{Text: "ok", Usage: budget.Usage{InputTokens: 100, OutputTokens: 20 + l.rng.Int64N(161)}}
	cost, mean := 1.0, 1.0
	if l.tokens {
		cost, mean = float64(reply.Usage.Tokens()), 200
	}
	if l.countsCap {
		cost, mean = float64(100+req.MaxOutput), 1100
	}
	now, rate := time.Now(), l.rate*mean
	l.advance(now, rate)
	ok := l.used+cost <= rate*l.span+1e-6
	if ok {
		l.used, l.total = l.used+cost, l.total+cost/mean
		l.log = append(l.log, use{now, cost})
	}
	if l.headers {
		a := repair.Allowance{Limit: int64(rate * 60), Period: time.Minute, Remaining: int64(math.Max(rate*l.span-l.used, 0)), Reset: l.advance(now, rate)}
		if reply.Quota.Requests = a; l.tokens {
			reply.Quota = repair.Quota{Tokens: a}
		}
	}
	if !ok {
		return repair.Reply{}, &repair.CallError{Fault: repair.Limited, Cause: "rate_limit", Status: 429, RetryAfter: time.Second, Quota: reply.Quota}
	}
	return reply, nil
}
