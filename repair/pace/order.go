package pace

import (
	"cmp"
	"time"
)

// lower is the lower of two limits, where zero is none.
func lower[T int64 | float64](a, b T) T { return min(cmp.Or(a, b), cmp.Or(b, a)) }

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// earliest takes the zero time as never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func seconds(s float64) time.Duration { return time.Duration(min(s, 1e6) * float64(time.Second)) }
