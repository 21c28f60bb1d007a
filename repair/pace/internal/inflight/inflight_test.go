package inflight

import (
	"testing"
	"time"
)

func TestAKnownQueueExcusesACallUntilOneIsWaitedForInVain(t *testing.T) {
	const latency, timeout = 7 * time.Second, 15 * time.Second
	l := Limit{queues: true}
	now := time.Now()

	// passOver has two later calls answered while one waits, and a third in flight when its time is up.
	passOver := func() (c Call, more time.Duration) {
		began := now
		c = l.Start(0, now)
		for range 2 {
			later := l.Start(0, now)
			now = now.Add(latency)
			l.End(later)
			l.Answered(later, 0, now)
		}
		defer l.End(l.Start(0, now))
		now = began.Add(timeout)
		return c, l.Overdue(c, timeout, now)
	}

	c, more := passOver()
	if more <= 0 || l.Max() != 1 {
		t.Fatalf("the call gets %v more, with %d in flight", more, l.Max())
	}
	now = now.Add(more)
	if more := l.Overdue(c, timeout, now); more > 0 {
		t.Fatalf("a call at a silent server gets %v more", more)
	}
	l.End(c)
	if _, more := passOver(); more > 0 {
		t.Errorf("the next call gets %v more", more)
	}
}
