package consumer

import (
	"context"
	"time"

	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair/pace"
)

const (
	// batchBytes bounds what one pull can bring, were every message as large as the broker
	// allows. A broker cuts off a client for which it holds twice as much.
	batchBytes = 32 << 20

	// idlePull is how long a pull waits on an empty queue. One that a broker's
	// restart has swallowed is noticed a second later.
	idlePull = 3 * time.Second
)

// A gate is a model that knows whether more jobs are worth pulling, and why not.
type gate interface {
	Room(task string) (n int, changed <-chan struct{})
	Holds(task string) []pace.Hold
}

// pull takes jobs until the shift ends. It asks only for as many as it has
// slots, since a job in a buffer would time out or wait while other workers
// idle. On an empty queue it waits for one job and holds no slot meanwhile.
func (l *lane) pull(shift context.Context) {
	for backlog := true; ; {
		room := l.awaitRoom(shift)
		if room == 0 || l.w.slots.Acquire(shift, 1) != nil {
			return
		}
		var err error
		if backlog {
			backlog, err = l.pullBatch(shift, room)
		} else {
			l.w.slots.Release(1)
			backlog, err = l.pullOne(shift)
		}
		if err != nil {
			l.reconnect(shift, err)
			backlog = true // a pull that does not wait also finds out if the consumer is gone
		}
	}
}

// awaitRoom returns how many jobs the lane may take, or zero when the shift ends first.
func (l *lane) awaitRoom(shift context.Context) int {
	for shift.Err() == nil {
		room, changed := l.room()
		if room > 0 {
			// While any job waits for its share of the bytes, this waits behind it.
			if l.w.bytes.Acquire(shift, 1) != nil {
				break
			}
			l.w.bytes.Release(1)
			return room
		}
		select {
		case <-changed:
		case <-l.changed:
		case <-shift.Done():
		}
	}
	return 0
}

func (l *lane) room() (n int, changed <-chan struct{}) {
	w, duty := l.w, l.duty.Load()
	if w.unpublished.Load() > 0 || w.state.pause(l.feed.Task, duty.version()) != nil {
		return 0, nil
	}
	// Jobs that wait lend out their slots, so their number needs a bound of its own.
	n = min(w.cfg.Concurrency+spareParked-int(l.parked.Load()), max(batchBytes/int(max(w.store.Conn().MaxPayload(), 1)), 1))
	if g, ok := duty.models[0].(gate); ok {
		var room int
		room, changed = g.Room(l.feed.Task)
		n = min(n, room)
	}
	return n, changed
}

// spareParked leaves room for fresh jobs to probe a model with when all slots' worth of jobs wait.
const spareParked = 16

// pullBatch is called with one slot, and takes the others that are free.
func (l *lane) pullBatch(shift context.Context, room int) (backlog bool, err error) {
	slots := 1
	for slots < room && l.w.slots.TryAcquire(1) {
		slots++
	}
	defer func() { l.w.slots.Release(int64(slots)) }()
	asked := time.Now()
	err = l.puller.Pull(shift, slots, 0, func(msg store.Delivery) {
		slots--
		backlog = l.take(shift, msg, asked, 1)
	})
	return backlog, err
}

func (l *lane) pullOne(shift context.Context) (backlog bool, err error) {
	asked := time.Now()
	err = l.puller.Pull(shift, 1, idlePull, func(msg store.Delivery) {
		var slots int64
		if l.w.slots.TryAcquire(1) { // before the next pull can, which would put later jobs first
			slots = 1
		}
		backlog = l.take(shift, msg, asked, slots)
	})
	return backlog, err
}

// take starts work on a message, and reports whether more are queued.
func (l *lane) take(shift context.Context, msg store.Delivery, asked time.Time, slots int64) bool {
	d := &delivery{lane: l, duty: l.duty.Load(), shift: shift, msg: msg, pulled: asked, slots: slots, weight: 1}
	d.ahead, d.behind = l.last, make(chan struct{})
	l.last = d.behind
	l.hold(d)
	l.w.crew.start(d)
	return msg.Meta.NumPending > 0
}
