package web

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/store"
)

const (
	// publishWait bounds the publishing of a decision, which no request waits for.
	publishWait = 20 * time.Second

	// keptFailures is how many failed decisions a reviewer is told of.
	keptFailures = 100
)

var (
	errTooLate  = errors.New("it is too late to undo that decision: an approval can be reopened under Results")
	errStopping = errors.New("emend is stopping: decide again once it is back")
)

// pendingError reports an item that has a decision which can still be undone.
type pendingError struct{ *wire.Outcome }

func (e pendingError) Error() string {
	return fmt.Sprintf("it has just been %s by %s, which takes effect in a moment", e.Status, e.Decision.By)
}

// pending has the decisions that can still be undone. They wait here and not
// in the browser, so that they are published whatever becomes of the tab.
type pending struct {
	desk  *review.Desk
	live  *live
	log   zerolog.Logger
	delay time.Duration

	mu     sync.Mutex
	closed bool

	// waiting is by the sequence of the item.
	waiting map[uint64]*waitingDecision

	// failed has, by reviewer, the decisions that could not be published.
	failed map[string][]failedDecision
}

type waitingDecision struct {
	outcome *wire.Outcome
	timer   *time.Timer
	publish func()
	show    func()

	// begun says that it is being published.
	begun bool
}

type failedDecision struct {
	Seq           uint64
	ID, Link, Why string
}

func newPending(desk *review.Desk, l *live, log zerolog.Logger, delay time.Duration) *pending {
	return &pending{
		desk: desk, live: l, log: log, delay: delay,
		waiting: map[uint64]*waitingDecision{}, failed: map[string][]failedDecision{},
	}
}

// add has an outcome published in an item's place after the delay. The item leaves the lists at once.
func (p *pending) add(ctx context.Context, it *review.Item, o *wire.Outcome) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return errStopping
	}
	if first := p.waiting[it.Seq]; first != nil {
		return pendingError{first.outcome}
	}
	d := &waitingDecision{outcome: o, show: p.live.soFar().Hide(it.Task, it.Key, it.Seq)}
	d.publish = sync.OnceFunc(func() { p.publish(context.WithoutCancel(ctx), it, d) })
	d.timer = time.AfterFunc(p.delay, d.publish)
	p.waiting[it.Seq] = d
	return nil
}

func (p *pending) publish(ctx context.Context, it *review.Item, d *waitingDecision) {
	p.mu.Lock()
	undone := p.waiting[it.Seq] != d
	d.begun = true
	p.mu.Unlock()
	if undone {
		return
	}

	ctx, cancel := context.WithTimeout(ctx, publishWait)
	defer cancel()
	outcome := *d.outcome // which publishing stamps, while requests read it
	err := p.desk.Publish(ctx, it, &outcome)

	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil || errors.Is(err, store.ErrDeferred) {
		p.live.closed(it.Task, it.Key, it.Seq)
	} else {
		p.fail(it, outcome.Decision.By, err)
	}
	delete(p.waiting, it.Seq)
	d.show()
}

// fail tells a reviewer of a decision that was not published. It tells the log too, which outlasts this worker.
// The caller has the lock.
func (p *pending) fail(it *review.Item, reviewer string, err error) {
	p.log.Warn().Err(err).Str("task", it.Task).Str("key", it.Key).Str("reviewer", reviewer).
		Msg("a decision on the review page was not published")
	if len(p.failed[reviewer]) < keptFailures {
		p.failed[reviewer] = append(p.failed[reviewer], failedDecision{it.Seq, it.ID, itemPath(it), inPlainWords(err)})
	}
}

// undo takes back a reviewer's decision on the item at a sequence.
func (p *pending) undo(seq uint64, reviewer string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	d := p.waiting[seq]
	if d == nil || d.begun {
		return errTooLate
	}
	if d.outcome.Decision.By != reviewer {
		return pendingError{d.outcome}
	}
	d.timer.Stop()
	delete(p.waiting, seq)
	d.show()
	return nil
}

// on returns a [pendingError] if the item at a sequence has a decision that waits.
func (p *pending) on(seq uint64) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if d := p.waiting[seq]; d != nil {
		return pendingError{d.outcome}
	}
	return nil
}

// flush publishes all decisions now, and returns when that is done.
func (p *pending) flush() {
	p.mu.Lock()
	all := slices.Collect(maps.Values(p.waiting))
	p.mu.Unlock()
	var publishing sync.WaitGroup
	for _, d := range all {
		publishing.Go(d.publish)
	}
	publishing.Wait()
}

// close is [pending.flush], after which no decision is taken: nothing would be left to publish it.
func (p *pending) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.flush()
}

func (p *pending) failures(reviewer string) []failedDecision {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.failed[reviewer])
}

// dismiss forgets a reviewer's failures on the item at a sequence.
func (p *pending) dismiss(reviewer string, seq uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failed[reviewer] = slices.DeleteFunc(p.failed[reviewer], func(f failedDecision) bool { return f.Seq == seq })
}
