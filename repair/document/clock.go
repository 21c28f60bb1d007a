package document

import (
	"context"
	"sync/atomic"
	"time"
)

// cpuTime is how long the process has had a core.
var cpuTime = processTime

// A stopwatch does not count the time in which the process waits for a core, so a busy machine makes no file too slow.
type stopwatch struct {
	cpuTime func() time.Duration
	start   atomic.Pointer[instant]
}

type instant struct {
	wall time.Time
	cpu  time.Duration
}

func newStopwatch() *stopwatch {
	w := &stopwatch{cpuTime: cpuTime}
	w.restart()
	return w
}

func (w *stopwatch) restart() { w.start.Store(&instant{time.Now(), w.cpuTime()}) }

// elapsed is at most the time on the wall, since the process's other work may use several cores.
func (w *stopwatch) elapsed() time.Duration {
	start := w.start.Load()
	return min(time.Since(start.wall), w.cpuTime()-start.cpu)
}

// whenPast calls stop once the watch shows limit, unless ctx ends first.
func (w *stopwatch) whenPast(ctx context.Context, limit time.Duration, stop func()) {
	for left := limit; left > 0; left = limit - w.elapsed() {
		select {
		case <-ctx.Done():
			return
		case <-time.After(left):
		}
	}
	stop()
}
