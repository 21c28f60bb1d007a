package store_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/emend/emend/internal/store"
)

var noon = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

func TestADelayOnABeatIsNeverLongerAndNotMuchShorter(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	for range 10_000 {
		now := noon.Add(time.Duration(rng.Int64N(int64(time.Hour))))
		delay := time.Duration(rng.Int64N(int64(time.Hour))) >> rng.IntN(45)
		if got := store.OnBeat(now, delay); got > delay || got < delay-delay/4 {
			t.Fatalf("at %v, a delay of %v became %v", now, delay, got)
		}
	}
}

func TestManyLongDelaysEndAtFewMoments(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	ends := map[time.Time]bool{}
	for range 100_000 {
		now := noon.Add(time.Duration(rng.Int64N(int64(time.Minute))))
		delay := 30*time.Minute + time.Duration(rng.Int64N(int64(30*time.Minute)))
		ends[now.Add(store.OnBeat(now, delay))] = true
	}
	if perMinute := len(ends) / 31; perMinute < 1 || perMinute > 4 {
		t.Errorf("delays end at %d moments a minute, want 1 to 4", perMinute)
	}
}
