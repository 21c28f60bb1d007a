package repairtest

import (
	"time"

	"github.com/emend/emend/repair"
)

// Counting is the way in which a [Limiter] frees what was used.
type Counting string

// The usual ways to count.
const (
	Bucket        Counting = "bucket"
	FixedWindow   Counting = "fixed"
	SlidingWindow Counting = "sliding"
)

// Limiter is a provider's rate limit, on requests or on tokens. It is not safe for concurrent use.
type Limiter struct {
	Kind Counting

	// Rate is the units allowed in a second.
	Rate float64

	// Span is a window's length, or the time whose units a bucket holds.
	Span time.Duration

	used float64
	at   time.Time
	log  []use
}

type use struct {
	at   time.Time
	cost float64
}

// Take uses cost units if they are left, and returns what the provider's headers would then say.
func (l *Limiter) Take(cost float64) (_ repair.Allowance, ok bool) {
	now := time.Now()
	capacity := l.Rate * l.Span.Seconds()
	l.free(now)
	ok = l.used+cost <= capacity+1e-6
	if ok {
		l.used += cost
		l.log = append(l.log, use{now, cost})
	}
	a := repair.Allowance{
		Limit:     int64(60 * l.Rate),
		Period:    time.Minute,
		Remaining: int64(max(capacity-l.used, 0)),
		Reset:     l.Span,
	}
	switch l.Kind {
	case Bucket:
		a.Reset = time.Duration(l.used / l.Rate * float64(time.Second))
	case FixedWindow:
		a.Reset -= now.Sub(now.Truncate(l.Span))
	}
	return a, ok
}

func (l *Limiter) free(now time.Time) {
	for ; len(l.log) > 0 && now.Sub(l.log[0].at) >= l.Span; l.log = l.log[1:] {
		if l.Kind == SlidingWindow {
			l.used -= l.log[0].cost
		}
	}
	switch {
	case l.Kind == Bucket:
		l.used = min(max(l.used-l.Rate*now.Sub(l.at).Seconds(), 0), l.Rate*l.Span.Seconds())
	case l.Kind == FixedWindow && now.Truncate(l.Span).After(l.at):
		l.used = 0
	}
	l.at = now
}
