package consumer

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/emend/emend/internal/store"
)

// lane is one feed of one task in one worker: its consumer, and the jobs that it has in hand.
type lane struct {
	w          *Worker
	feed       store.Feed
	assignment atomic.Pointer[assignment]

	puller  *store.Puller // used by the pulling goroutine alone
	ackWait atomic.Int64

	// changed has the lane look again whether it may pull.
	changed signal

	failures failureWindow
	stall    stall

	// waiting counts the jobs that were handed back with a delay that has yet to
	// pass, and held those among them that wait for a hold.
	waiting, held atomic.Int64

	running sync.WaitGroup

	mu     sync.Mutex
	inHand map[*message]struct{}
	byKey  map[string]*message // the first in hand for each job
	closed bool

	// endWaits ends the context under which the jobs in hand were pulled.
	endWaits context.CancelFunc
}

func newLane(w *Worker, feed store.Feed) *lane {
	return &lane{w: w, feed: feed, changed: newSignal(), inHand: map[*message]struct{}{}, byKey: map[string]*message{}}
}

func (l *lane) assign(a *assignment) {
	old := l.assignment.Swap(a)
	if old != nil && old.version() != a.version() {
		l.failures.reset()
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
	l.puller = l.w.store.Feeds.Puller(consumer)
	l.ackWait.Store(int64(consumer.CachedInfo().Config.AckWait))
	return nil
}

// run pulls until the lane is closed or the worker stops, and returns once its jobs are let go.
func (l *lane) run() {
	done := make(chan struct{})
	var heartbeats sync.WaitGroup
	heartbeats.Go(func() { l.sendHeartbeats(done) })
	for ctx := l.untilHandBack(); ctx != nil; ctx = l.untilHandBack() {
		l.pull(ctx)
	}
	l.puller.Close()
	l.running.Wait()
	close(done)
	heartbeats.Wait()
}

// untilHandBack returns a context that ends when the jobs are next handed back, or nil if the lane is to stop.
func (l *lane) untilHandBack() (ctx context.Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || l.w.pulling.Err() != nil {
		return nil
	}
	ctx, l.endWaits = context.WithCancel(l.w.pulling)
	return ctx
}

// handBackAll has the lane hand back every job that is not in a call.
func (l *lane) handBackAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.endWaits != nil {
		l.endWaits()
	}
}

func (l *lane) close() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.handBackAll()
}

// sendHeartbeats tells the broker that the jobs in hand are being worked on.
func (l *lane) sendHeartbeats(done <-chan struct{}) {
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
		for m := range l.inHand {
			if time.Since(m.pulled) >= every {
				_ = m.InProgress() // one that is lost is followed by another
			}
		}
		l.mu.Unlock()
	}
}

// add takes a message in hand, and reports whether an earlier one for the same job id is.
func (l *lane) add(m *message) (copyInHand bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inHand[m] = struct{}{}
	if m.sent == nil {
		return false
	}
	if l.byKey[m.id.Key] != nil {
		return true
	}
	l.byKey[m.id.Key] = m
	return false
}

// remove ends a message's heartbeats.
func (l *lane) remove(m *message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.inHand, m)
	if l.byKey[m.id.Key] == m {
		delete(l.byKey, m.id.Key)
	}
	if m.letGo != nil {
		close(m.letGo)
	}
}

func (l *lane) countInHand() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.inHand)
}

// countWaiting counts a job that has been handed back, until its delay has passed.
func (l *lane) countWaiting(w *wait) {
	var held int64
	if w.held {
		held = 1
	}
	l.waiting.Add(1)
	l.held.Add(held)
	time.AfterFunc(w.delay, func() {
		l.waiting.Add(-1)
		l.held.Add(-held)
		l.changed.raise()
	})
}

// isCancelled reports whether a message is among those that `cancel` has dropped.
func (l *lane) isCancelled(m *message) bool {
	if l.feed.Stream != "" || m.Meta.Sequence.Stream > l.w.state.cancelledUpTo(l.feed.Task) {
		return false
	}
	cancelled, err := l.w.store.Cleanup.Cancelled(l.w.working, l.feed.Task, m.Meta)
	return err == nil && cancelled
}
