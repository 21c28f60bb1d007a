package consumer

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

// By default a task is paused when 95% of a worker's last 200 jobs fail their checks.
const (
	breakerWindow = 200
	breakerRate   = 0.95
)

// breaker notices a task that is broken rather than unlucky.
type breaker struct {
	mu       sync.Mutex
	failed   []bool // a ring
	seen     int
	failures int
}

func (b *breaker) reset() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failed, b.seen, b.failures = nil, 0, 0
}

// add returns how many of the last window jobs failed, once there have been that many.
func (b *breaker) add(failed bool, window int) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.failed) != window {
		b.failed, b.seen, b.failures = make([]bool, window), 0, 0
	}
	slot := &b.failed[b.seen%window]
	if *slot {
		b.failures--
	}
	if *slot = failed; failed {
		b.failures++
	}
	if b.seen++; b.seen < window {
		return 0
	}
	return b.failures
}

// countToward pauses the job's task, on every worker, when nearly all of its replies fail their checks.
func (d *delivery) countToward(o *wire.Outcome) {
	t := d.duty.task
	failed := o.Attempts > 0 && (o.Reason == repair.ReasonAttempts || o.Reason == repair.ReasonTokens || o.Reason == repair.ReasonUSD)
	if t == nil || t.Definition.Breaker.Off || d.duty != d.lane.duty.Load() || o.Status == repair.Fallback && !failed {
		return
	}
	window, rate := cmp.Or(t.Definition.Breaker.Window, breakerWindow), cmp.Or(t.Definition.Breaker.Rate, breakerRate)
	failures := d.breaker.add(failed, window)
	if !failed || float64(failures) < rate*float64(window) || d.w.state.pause(t.Name, t.Version) != nil {
		return
	}
	pause := store.Pause{Version: t.Version, Hold: Hold{Cause: "failing", Since: time.Now(), Lasting: true, Cure: fmt.Sprintf(
		"%d of the last %d jobs failed their checks, which points to a fault in the task: see `emend stats`, then change the task, or run `emend resume %s`",
		failures, window, t.Name)}}
	if err := d.w.store.Fleet.Pause(d.ctx, t.Name, pause); err != nil {
		d.w.warnTrouble("pausing a failing task", err) // the next failure tries again
	}
}
