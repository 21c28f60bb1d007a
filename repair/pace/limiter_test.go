package pace_test

import (
	"math/rand/v2"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/repairtest"
)

// limiter answers within a rate limit, with replies of varying size.
type limiter struct {
	kind      repairtest.Counting
	span      float64 // seconds of burst, or of a window
	rate      float64 // calls a second; with tokens, calls of the mean size
	headers   bool
	tokens    bool
	countsCap bool

	limit repairtest.Limiter
	rng   *rand.Rand
	total float64 // accepted, in calls of the mean size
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
	l.limit.Kind, l.limit.Rate, l.limit.Span = l.kind, l.rate*mean, time.Duration(l.span*float64(time.Second))
	a, ok := l.limit.Take(cost)
	if ok {
		l.total += cost / mean
	}
	if l.headers {
		if reply.Quota.Requests = a; l.tokens {
			reply.Quota = repair.Quota{Tokens: a}
		}
	}
	if !ok {
		return repair.Reply{}, &repair.CallError{Fault: repair.Limited, Cause: "rate_limit", Status: 429, RetryAfter: time.Second, Quota: reply.Quota}
	}
	return reply, nil
}
