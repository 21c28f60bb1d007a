package consumer

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair/pace"
)

// lane is one feed of one task in one worker: its consumer, and the jobs that it has in hand.
type lane struct {
	w    *Worker
	feed store.Feed
	duty atomic.Pointer[duty]

	// ctx names the task to package pace, and ends with the worker's grace.
	ctx     context.Context
	changed signal
	breaker breaker

	puller  *store.Puller // used by the pulling goroutine alone
	ackWait atomic.Int64

	// saved names the checkpoints that were there when the consumer was found. A
	// consumer that is made anew counts deliveries from one again.
	saved atomic.Pointer[map[string]bool]

	jobs sync.WaitGroup

	// last is the end of the [line].
	last <-chan struct{}

	// parked jobs wait without a slot; stalled ones, among them, for a check.
	parked, stalled, stalledSince atomic.Int64

	mu     sync.Mutex
	held   map[*delivery]struct{}
	closed bool

	// shift ends when the jobs pulled in it are to be handed back.
	shift    context.Context
	endShift context.CancelFunc
}

func newLane(w *Worker, feed store.Feed) *lane {
	return &lane{w: w, feed: feed, ctx: pace.WithTask(w.working, feed.Task), changed: newSignal(), held: map[*delivery]struct{}{}}
}

func (l *lane) assign(d *duty) {
	held := l.duty.Load() != nil && len(l.holds()) > 0
	old := l.duty.Swap(d)
	if old != nil && old.version() != d.version() {
		l.breaker.reset()
	}
	if held { // or else its jobs would go on waiting for a model that has been replaced
		l.recall()
	}
	l.changed.raise()
}

func connectAll(ctx context.Context, lanes []*lane) error {
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(8)
	for _, l := range lanes {
		g.Go(func() error { return l.connect(ctx) })
	}
	return g.Wait()
}

// connect finds or creates the lane's consumer.
func (l *lane) connect(ctx context.Context) error {
	consumer, err := l.w.store.Feeds.Consumer(ctx, l.feed, l.w.cfg.AckWait)
	if err != nil {
		return err
	}
	saved, err := l.w.store.Checkpoints.Keys(ctx, l.feed.Task+".>")
	if err != nil {
		return err
	}
	l.puller = l.w.store.Feeds.Puller(consumer)
	l.saved.Store(&saved)
	l.ackWait.Store(int64(consumer.CachedInfo().Config.AckWait))
	return nil
}

// run pulls until the lane is closed or the worker stops, and returns once its jobs are let go.
func (l *lane) run() {
	done := make(chan struct{})
	var heart sync.WaitGroup
	heart.Go(func() { l.beat(done) })
	for shift := l.beginShift(); shift != nil; shift = l.beginShift() {
		l.pull(shift)
	}
	l.puller.Close()
	l.jobs.Wait()
	close(done)
	heart.Wait()
}

func (l *lane) beginShift() context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || l.w.pulling.Err() != nil {
		return nil
	}
	l.shift, l.endShift = context.WithCancel(l.w.pulling)
	return l.shift
}

// recall has the lane hand back every job that is not in a call.
func (l *lane) recall() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.endShift != nil {
		l.endShift()
	}
}

func (l *lane) close() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.recall()
}

// reconnect follows a pull that failed. The consumer may have been deleted.
func (l *lane) reconnect(ctx context.Context, cause error) {
	if ctx.Err() != nil {
		return
	}
	l.w.log.Debug().Err(cause).Str("task", l.feed.Task).Msg("a pull failed")
	if !sleep(ctx, 100*time.Millisecond) {
		return
	}
	_ = l.w.persist(ctx, "finding the consumer of "+l.feed.Task, func() error { return l.connect(ctx) })
}

// beat tells the broker that the jobs in hand are being worked on.
func (l *lane) beat(done <-chan struct{}) {
	for {
		every := time.Duration(l.ackWait.Load()) / 6
		select {
		case <-done:
			return
		case <-time.After(every):
		}
		if !l.w.store.Conn().IsConnected() {
			continue
		}
		l.mu.Lock()
		for d := range l.held {
			if time.Since(d.pulled) >= every {
				_ = d.msg.InProgress() // a beat that is lost is followed by another
			}
		}
		l.mu.Unlock()
	}
}

func (l *lane) hold(d *delivery) {
	l.jobs.Add(1)
	l.mu.Lock()
	l.held[d] = struct{}{}
	l.mu.Unlock()
}

// unhold stops a job's heartbeat.
func (l *lane) unhold(d *delivery) {
	l.mu.Lock()
	delete(l.held, d)
	l.mu.Unlock()
}

func (l *lane) inHand() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.held)
}
