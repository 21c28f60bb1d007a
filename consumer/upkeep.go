package consumer

import (
	"context"
	"time"

	"github.com/emend/emend/internal/clock"
)

const (
	// Leftovers are rare, so they are looked for seldom, and only once nothing can still be about to use them.
	sweepEvery = time.Hour
	sweepAge   = time.Hour

	// A broker that has crashed can bring back what was deleted, so a sweep follows each reconnect.
	sweepAfterStart     = time.Minute
	sweepAfterReconnect = 5 * time.Second
)

// keepUp replaces streams that are gone, writes decisions that wait for room, and sweeps up leftovers.
func (w *Worker) keepUp(ctx context.Context) {
	nc := w.store.Conn()
	reconnects := nc.Stats().Reconnects
	nextSweep := time.Now().Add(sweepAfterStart)
	for clock.Sleep(ctx, 500*time.Millisecond) {
		if !nc.IsConnected() {
			continue
		}
		if failed := w.failing.Swap(false); failed {
			w.restore(ctx)
		}
		for _, decision := range w.state.waitingDecisions() {
			_ = w.store.Reviews.FinishDecision(ctx, decision) // it stays until it is written
		}
		if err := w.store.Kept.Expire(ctx); err != nil && ctx.Err() == nil {
			w.warnTrouble("deleting kept jobs whose time is up", err)
		}
		if err := w.store.Originals.Trim(ctx); err != nil && ctx.Err() == nil {
			w.warnTrouble("trimming the index of answered inputs", err)
		}
		if n := nc.Stats().Reconnects; n != reconnects {
			reconnects = n
			nextSweep = time.Now().Add(sweepAfterReconnect)
		}
		if time.Now().After(nextSweep) {
			w.sweep(ctx)
			nextSweep = time.Now().Add(sweepEvery)
		}
	}
}

func (w *Worker) sweep(ctx context.Context) {
	err := w.store.Cleanup.Sweep(ctx, time.Now().Add(-sweepAge))
	if err != nil && ctx.Err() == nil {
		w.warnTrouble("sweeping up", err)
	}
}

func (w *Worker) restore(ctx context.Context) {
	made, err := w.store.Restore(ctx)
	if len(made) > 0 {
		w.log.Error().Strs("streams", made).Msg("these streams were gone, with all that they held, and have been made anew")
		w.publishDefinitions()
	}
	if err != nil && ctx.Err() == nil {
		w.warnTrouble("checking the streams", err)
	}
}
