package breaker_test

import (
	"testing"
	"time"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/pace/internal/breaker"
)

var (
	start = time.Unix(1000, 0)
	down  = &repair.CallError{Fault: repair.Down}
)

func TestProbesGrowFurtherApartUpToALimit(t *testing.T) {
	var b breaker.Breaker
	b.Trip(down, start)
	now, gap := start, time.Duration(0)
	for probe := range 40 {
		next := b.NextProbe.Sub(now)
		if next < max(gap, 200*time.Millisecond) || next > 28*time.Second || b.ProbeDue(b.NextProbe.Add(-1)) {
			t.Fatalf("probe %d is due after %v, and the one before was after %v", probe, next, gap)
		}
		now, gap = b.NextProbe, next
		b.Probe()
		if b.ProbeDue(now) {
			t.Fatal("a second probe is due while one is in flight")
		}
		b.Trip(down, now)
	}
	if gap != 28*time.Second || b.FailedProbes != 40 || !b.Since.Equal(start) {
		t.Errorf("the last gap is %v, with %+v", gap, b)
	}
}

func TestOnlyItsProbeMovesAnOpenBreaker(t *testing.T) {
	var b breaker.Breaker
	b.Trip(down, start)
	opened := b
	b.Trip(down, start.Add(time.Minute))
	b.Probe()
	b.CancelProbe()
	if b != opened {
		t.Errorf("got %+v, want %+v", b, opened)
	}
	b.Close()
	if b.State != breaker.Closed || b.ProbeDue(start.Add(time.Hour)) {
		t.Errorf("after Close: %+v", b)
	}
}

func TestARetryAfterIsKeptToUpToAMinute(t *testing.T) {
	for asked, want := range map[time.Duration]time.Duration{5 * time.Second: 5 * time.Second, time.Hour: 58 * time.Second} {
		var b breaker.Breaker
		b.Trip(&repair.CallError{RetryAfter: asked}, start)
		if got := b.NextProbe.Sub(start); got != want {
			t.Errorf("asked for %v, it waits %v", asked, got)
		}
	}
}
