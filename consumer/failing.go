package consumer

import (
	"cmp"
	"context"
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

// failureWindow notices a task that is broken rather than unlucky.
type failureWindow struct {
	mu       sync.Mutex
	failed   []bool // a ring
	seen     int
	failures int
}

func (f *failureWindow) reset() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.failed = nil
}

// add returns how many of the last size jobs failed, once there have been that many.
func (f *failureWindow) add(failed bool, size int) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.failed) != size {
		f.failed = make([]bool, size)
		f.seen = 0
		f.failures = 0
	}
	oldest := &f.failed[f.seen%size]
	if *oldest {
		f.failures--
	}
	if failed {
		f.failures++
	}
	*oldest = failed
	f.seen++
	if f.seen < size {
		return 0
	}
	return f.failures
}

// failedChecks reports whether a job used up its budget on replies that were not valid.
func failedChecks(o *wire.Outcome) bool {
	usedUp := o.Reason == repair.ReasonAttempts || o.Reason == repair.ReasonTokens || o.Reason == repair.ReasonUSD
	return usedUp && o.Attempts > 0
}

// pauseIfFailing counts an outcome, which may be nil, and pauses its task on
// every worker when nearly all of its jobs fail their checks.
func (l *lane) pauseIfFailing(ctx context.Context, a *assignment, o *wire.Outcome) {
	t := a.task
	if o == nil || t == nil || t.Definition.Breaker.Off || a != l.assignment.Load() {
		return
	}
	failed := failedChecks(o)
	if o.Status == repair.Fallback && !failed { // which says nothing of the task
		return
	}
	window := cmp.Or(t.Definition.Breaker.Window, breakerWindow)
	failures := l.failures.add(failed, window)
	tooMany := float64(failures) >= cmp.Or(t.Definition.Breaker.Rate, breakerRate)*float64(window)
	if !failed || !tooMany || l.w.state.pause(t.Name, t.Version) != nil {
		return
	}
	cure := fmt.Sprintf("%d of the last %d jobs failed their checks, which points to a fault in the task: "+
		"see `emend stats`, then change the task, or run `emend resume %s`", failures, window, t.Name)
	pause := store.Pause{Version: t.Version, Hold: Hold{Cause: "failing", Since: time.Now(), Lasting: true, Cure: cure}}
	if err := l.w.store.Fleet.Pause(ctx, t.Name, pause); err != nil {
		l.w.warnTrouble("pausing a failing task", err) // the next failure tries again
	}
}
