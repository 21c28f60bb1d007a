package share_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/emend/emend/repair/pace/internal/share"
)

func TestWhatOthersDoNotWantIsSplitEvenly(t *testing.T) {
	for want, others := range map[float64][]float64{1: nil, 0.25: {1, 1, 1}, 0.45: {0.1, 5}, 0.8: {0.1, 0, 0.1}} {
		if got := share.Fair(others); math.Abs(got-want) > 1e-9 {
			t.Errorf("beside %v the share is %v, want %v", others, got, want)
		}
	}
}

func TestAFleetNeverUsesMoreThanTheLimit(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		wants := make([]float64, 1+rng.IntN(8))
		for i := range wants {
			wants[i] = rng.Float64() * rng.Float64()
		}
		var used float64
		for i, want := range wants {
			used += min(want, share.Fair(slices.Delete(slices.Clone(wants), i, i+1)))
		}
		if used > 1+1e-9 {
			t.Fatalf("wanting %v, the workers use %v", wants, used)
		}
	}
}

func TestDemandOutlastsAPauseButNotIdleness(t *testing.T) {
	var d share.Demand
	now := time.Unix(1000, 0)
	after := func(seconds, calls int, pausedUntil time.Time) (want float64) {
		for range seconds {
			for range calls {
				d.Sent()
			}
			now = now.Add(time.Second)
			want = d.Want(0, pausedUntil, now)
		}
		return want
	}
	busy := after(10, 50, time.Time{})
	paused := after(10, 0, now.Add(10*time.Second))
	idle := after(20, 0, time.Time{})
	if busy < 50 || busy > 60 || paused != busy || idle != 0 {
		t.Errorf("it wants %v when busy, %v in a pause and %v when idle", busy, paused, idle)
	}
}
