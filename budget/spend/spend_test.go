package spend_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/budget/spend"
	"github.com/emend/emend/internal/fileboard"
)

func isReached(err error) bool {
	_, reached := errors.AsType[*spend.ReachedError](err)
	return reached
}

func TestACapLowersTheOutputAndThenStopsTheCalls(t *testing.T) {
	tracker := spend.NewTracker(spend.Caps{Total: spend.Cap{Tokens: 1000}}, nil, "w")
	call := budget.Call{Input: 300, Output: 4096, Extra: 100}
	fitted, err := tracker.Reserve(t.Context(), call, 0)
	if err != nil || fitted.Output != 600 {
		t.Fatalf("got a cap of %d, %v", fitted.Output, err)
	}
	if _, err := tracker.Reserve(t.Context(), call, 0); !errors.Is(err, spend.ErrNoRoomYet) {
		t.Errorf("beside a call in flight: %v", err)
	}
	tracker.Settle(fitted, budget.Amount{Tokens: 600})
	if _, err := tracker.Reserve(t.Context(), call, 0); !isReached(err) {
		t.Errorf("with 400 tokens left: %v", err)
	}
	tracker.SetCaps(spend.Caps{Total: spend.Cap{Tokens: 2000}})
	if fitted, err := tracker.Reserve(t.Context(), call, 0); err != nil || fitted.Output != 1000 {
		t.Errorf("under a raised cap: %d, %v", fitted.Output, err)
	}
}

func TestTrackersThatShareAFileKeepOneCap(t *testing.T) {
	const limit = 50_000
	file := filepath.Join(t.TempDir(), "spend.json")
	began := time.Now()
	var spent atomic.Int64
	var workers sync.WaitGroup
	for i := range 3 {
		board, err := fileboard.Open(file)
		if err != nil {
			t.Fatal(err)
		}
		tracker := spend.NewTracker(spend.Caps{Day: spend.Cap{Tokens: limit}}, board, strconv.Itoa(i))
		ctx, stop := context.WithCancel(t.Context())
		workers.Go(func() { tracker.Run(ctx) })
		workers.Go(func() {
			defer stop()
			for rng := rand.New(rand.NewPCG(uint64(i), 0)); ; {
				call, err := tracker.Reserve(ctx, budget.Call{Input: 100, Output: 400}, time.Minute)
				if err != nil {
					return
				}
				cost := call.Input + rng.Int64N(call.Output+1)
				spent.Add(cost)
				tracker.Settle(call, budget.Amount{Tokens: cost})
			}
		})
	}
	workers.Wait()
	if began.UTC().Day() != time.Now().UTC().Day() {
		t.Skip("the day has changed")
	}
	if got := spent.Load(); got > limit || got < limit-200 {
		t.Errorf("spent %d of %d", got, limit)
	}
}
