package consumer

import (
	"context"
	"time"

	"github.com/emend/emend/internal/clock"
	"github.com/emend/emend/internal/store"
)

const (
	// idlePull is how long a pull waits on an empty queue. One that a broker's
	// restart has swallowed is noticed a second later.
	idlePull = 3 * time.Second

	// spareHeld leaves room for fresh jobs when as many jobs wait for a hold as there are slots.
	spareHeld = 16

	// roomPoll is how often a lane that has no room looks again, since time alone can make some.
	roomPoll = 100 * time.Millisecond
)

// pull takes jobs until ctx ends. It asks only for as many as it has slots,
// since a job in a buffer would time out or wait while other workers idle. On
// an empty queue it waits for one job, and keeps no slot meanwhile.
func (l *lane) pull(ctx context.Context) {
	hasBacklog := true
	for {
		room := l.awaitRoom(ctx)
		if room == 0 {
			return
		}
		if err := l.w.slots.acquire(ctx, l.feed.Task, 1); err != nil {
			return
		}
		var err error
		if hasBacklog {
			hasBacklog, err = l.pullBatch(ctx, room)
		} else {
			l.w.slots.release(l.feed.Task, 1)
			hasBacklog, err = l.pullOne(ctx)
		}
		if err != nil {
			l.reconnect(ctx, err)
			hasBacklog = true // a pull that does not wait also finds out if the consumer is gone
		}
	}
}

// awaitRoom returns how many jobs the lane may take, or zero when ctx ends first.
func (l *lane) awaitRoom(ctx context.Context) int {
	for ctx.Err() == nil {
		room, changed := l.room()
		if room > 0 {
			return room
		}
		select {
		case <-changed:
		case <-l.changed:
		case <-time.After(roomPoll):
		case <-ctx.Done():
		}
	}
	return 0
}

func (l *lane) room() (n int, changed <-chan struct{}) {
	w, a := l.w, l.assignment.Load()
	paused := w.state.pause(l.feed.Task, a.version()) != nil
	if paused || w.outcomesFull.active() {
		return 0, nil
	}
	if changed := w.bytes.awaited(l.feed.Task); changed != nil {
		return 0, changed
	}
	n, changed = a.models[0].Room(l.feed.Task)
	// A hold on a later model or on a check must not draw the whole backlog into waiting.
	return min(n, w.cfg.Concurrency+spareHeld-int(l.held.Load())), changed
}

// pullBatch is called with one slot, and takes the others that are free.
func (l *lane) pullBatch(ctx context.Context, room int) (hasBacklog bool, err error) {
	slots := 1 + l.w.slots.acquireFree(l.feed.Task, int64(room-1))
	asked := time.Now()
	err = l.puller.Pull(ctx, int(slots), 0, func(d store.Delivery) {
		slots--
		hasBacklog = d.Meta.NumPending > 0 || d.Meta.NumDelivered > 1
		l.start(ctx, d, asked, 1)
	})
	l.w.slots.release(l.feed.Task, slots)
	return hasBacklog, err
}

func (l *lane) pullOne(ctx context.Context) (hasBacklog bool, err error) {
	asked := time.Now()
	err = l.puller.Pull(ctx, 1, idlePull, func(d store.Delivery) {
		slots := l.w.slots.acquireFree(l.feed.Task, 1) // before the next pull can, which would put later jobs first
		hasBacklog = d.Meta.NumPending > 0 || d.Meta.NumDelivered > 1
		l.start(ctx, d, asked, slots)
	})
	return hasBacklog, err
}

// start begins the work on a delivery. Messages are decoded here, in their
// order, so that of two inputs under one id the first is the one answered.
func (l *lane) start(ctx context.Context, d store.Delivery, asked time.Time, slots int64) {
	m := &message{Delivery: d, feed: l.feed, pulled: asked, ackWait: time.Duration(l.ackWait.Load())}
	j := &job{w: l.w, lane: l, assignment: l.assignment.Load(), msg: m, waitCtx: ctx, slots: slots}
	if !m.isLargeResult(l.w.store) {
		m.decode(j.assignment, m.Data)
	}
	j.copyInHand = l.add(m)
	l.running.Go(j.run)
}

// reconnect follows a pull that failed. The consumer may have been deleted.
func (l *lane) reconnect(ctx context.Context, cause error) {
	if ctx.Err() != nil {
		return
	}
	l.w.log.Debug().Err(cause).Str("task", l.feed.Task).Msg("a pull failed")
	clock.Sleep(ctx, 100*time.Millisecond)
	if ctx.Err() == nil {
		_ = l.w.persist(ctx, "finding the consumer of "+l.feed.Task, func() error { return l.connect(ctx) })
	}
}
