package consumer

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"
)

// starvedAfter is how long a task that has nothing waits before it may overdraw a pool.
const starvedAfter = 100 * time.Millisecond

// pool shares a worker's slots, or its bytes, fairly among tasks. What comes
// free goes to the waiting task that has least. A call cannot be taken back, so
// a task that has nothing, while another has more than it asks for, may
// overdraw the pool by up to an eighth.
type pool struct {
	size int64

	mu      sync.Mutex
	used    int64
	byTask  map[string]int64
	waiters []*waiter // oldest first

	// exclusive says that one job has the whole pool.
	exclusive bool
}

type waiter struct {
	task    string
	n       int64
	starved bool
	granted chan struct{}
}

func newPool(size int64) *pool { return &pool{size: size, byTask: map[string]int64{}} }

// tryAcquire takes n if that is free and nobody waits.
func (p *pool) tryAcquire(task string, n int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.waiters) > 0 || p.used+n > p.size {
		return false
	}
	p.take(task, n)
	return true
}

// acquireFree takes what is free, up to most, unless somebody waits. It returns how much that is.
func (p *pool) acquireFree(task string, most int64) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	n := min(most, p.size-p.used)
	if len(p.waiters) > 0 || n <= 0 {
		return 0
	}
	p.take(task, n)
	return n
}

// acquire waits for n, which is at most the pool's size.
func (p *pool) acquire(ctx context.Context, task string, n int64) error {
	if p.tryAcquire(task, n) {
		return nil
	}
	w := &waiter{task: task, n: n, granted: make(chan struct{})}
	p.change(func() { p.waiters = append(p.waiters, w) })
	starving := time.AfterFunc(starvedAfter, func() { p.change(func() { w.starved = true }) })
	defer starving.Stop()
	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	p.change(func() {
		if i := slices.Index(p.waiters, w); i >= 0 {
			p.waiters = slices.Delete(p.waiters, i, i+1)
		} else {
			p.give(task, n) // it was granted just now
		}
	})
	return ctx.Err()
}

func (p *pool) release(task string, n int64) {
	if n > 0 {
		p.change(func() { p.give(task, n) })
	}
}

// awaited returns nil, or if a job of the task waits for the pool, a channel that is closed when it is served.
func (p *pool) awaited(task string) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, w := range p.waiters {
		if w.task == task {
			return w.granted
		}
	}
	return nil
}

func (p *pool) take(task string, n int64) {
	p.used += n
	p.byTask[task] += n
	p.exclusive = p.exclusive || n == p.size
}

func (p *pool) give(task string, n int64) {
	p.used -= n
	p.byTask[task] -= n
	if p.byTask[task] == 0 {
		delete(p.byTask, task)
	}
	p.exclusive = p.exclusive && p.used > 0
}

// change runs f under the lock, and then serves the waiters that it has made room for.
func (p *pool) change(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
	for i := p.nextWaiter(); i >= 0; i = p.nextWaiter() {
		w := p.waiters[i]
		p.waiters = slices.Delete(p.waiters, i, i+1)
		p.take(w.task, w.n)
		close(w.granted)
	}
}

// nextWaiter returns the index of a waiter that can be served now, or -1.
func (p *pool) nextWaiter() int {
	if len(p.waiters) == 0 {
		return -1
	}
	neediest, least := 0, int64(math.MaxInt64)
	for i, w := range p.waiters {
		if has := p.byTask[w.task]; has < least {
			neediest = i
			least = has
		}
		if least == 0 {
			break
		}
	}
	if p.used+p.waiters[neediest].n <= p.size {
		return neediest
	}
	if p.exclusive || least > 0 {
		return -1
	}
	return p.nextToOverdraw()
}

func (p *pool) nextToOverdraw() int {
	var most int64
	for _, has := range p.byTask {
		most = max(most, has)
	}
	left := p.size + max(p.size/8, 1) - p.used
	return slices.IndexFunc(p.waiters, func(w *waiter) bool {
		return w.starved && w.n < most && w.n <= left && w.n < p.size && p.byTask[w.task] == 0
	})
}
