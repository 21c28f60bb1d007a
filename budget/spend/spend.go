// Package spend keeps a fleet of workers within caps on tokens and money.
//
// A [Tracker] reserves each call's worst case against every cap, and settles
// the real cost after. Trackers that share a [Board] share the hourly and daily caps.
package spend

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/emend/emend/budget"
)

// Cap limits spending. Zero in a field means no such limit.
type Cap struct {
	// USD needs a price for every model. A call to one without fails with [budget.ErrNoPrice].
	USD    budget.USD `json:"usd,omitzero"`
	Tokens int64      `json:"tokens,omitzero"`
}

// Caps limit spending above the job.
type Caps struct {
	// Total is for the life of this process.
	Total Cap `json:"total,omitzero"`

	// Hour and Day are for the whole fleet, by the clock in UTC.
	Hour Cap `json:"hour,omitzero"`
	Day  Cap `json:"day,omitzero"`
}

// ReachedError reports a cap that leaves no room for a call.
type ReachedError struct {
	// Cap is its name, such as "day.usd", and Limit its size in words.
	Cap, Limit string

	// Used is what counts against it, with the worst case of each call that was never answered.
	Used string

	// Until is when the cap starts afresh, or zero for never.
	Until time.Time
}

func (e *ReachedError) Error() string {
	s := fmt.Sprintf("with up to %s spent, the next call could pass the spend cap of %s (%s): raise the cap",
		e.Used, e.Limit, e.Cap)
	if e.Until.IsZero() {
		return s
	}
	return s + ", or wait until " + e.Until.UTC().Format("15:04 UTC")
}

// Tracker is one worker's spending. It is safe for concurrent use.
type Tracker struct {
	worker string
	board  Board

	// urgent asks Run to write to the board now.
	urgent chan struct{}

	mu       sync.Mutex
	accounts []*account

	// batches has the worst case of each [Batch] that this worker sees through.
	batches map[string]budget.Amount

	// usualOutput is a moving average of the replies' tokens.
	usualOutput int64

	// waiting counts the calls in Reserve that wait for changed to be closed.
	waiting int
	changed chan struct{}

	leases
}

// NewTracker starts nothing. With a board, which may be nil, it needs
// [Tracker.Run]. The worker's name must be unique, and fit for a key.
func NewTracker(caps Caps, board Board, worker string) *Tracker {
	t := &Tracker{worker: worker, board: board, urgent: make(chan struct{}, 1), changed: make(chan struct{})}
	t.batches = map[string]budget.Amount{}
	t.others = map[string]statement{}
	t.accounts = newAccounts(board != nil)
	t.SetCaps(caps)
	return t
}

// SetCaps replaces the caps. What has been spent stays spent.
func (t *Tracker) SetCaps(caps Caps) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, a := range t.accounts {
		a.setLimit(caps)
	}
	t.wake()
}

// ErrNoRoomYet says that what a cap has left is set aside, for calls in flight or for other workers.
var ErrNoRoomYet = errors.New("the rest of a spend cap is set aside for other calls")

// Reserve sets the call's worst case aside, and returns the call as it may be
// made: near a cap, with a lower output cap. It fails with a [*ReachedError], or
// with [ErrNoRoomYet] once it has waited for patience.
func (t *Tracker) Reserve(ctx context.Context, call budget.Call, patience time.Duration) (budget.Call, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	giveUp := time.Now().Add(patience)
	for {
		now := time.Now()
		fitted, err := t.fit(call, now)
		if err != nil {
			return call, err
		}
		if t.take(fitted.Worst(), now) {
			return fitted, nil
		}
		if !now.Before(giveUp) {
			return call, ErrNoRoomYet
		}
		if err := t.awaitChange(ctx); err != nil {
			return call, err
		}
	}
}

// fit lowers the output cap to what the fleet has not spent, so that a cap
// smaller than one worst case still gets its calls.
func (t *Tracker) fit(call budget.Call, now time.Time) (budget.Call, error) {
	useful := min(max(2*t.usualOutput, 4*budget.MinOutput), call.Output)
	for _, a := range t.accounts {
		if a.limit == 0 {
			continue
		}
		if a.money && call.Price == nil {
			return call, fmt.Errorf("spend cap %s: %w", a.name, budget.ErrNoPrice)
		}
		a.roll(now)
		call.Output = min(call.Output, a.affordableOutput(call))
		if call.Output < useful {
			return call, a.reached()
		}
	}
	return call, nil
}

// Covers returns how many calls like this one the tightest cap has left, and whether there is any cap.
func (t *Tracker) Covers(call budget.Call) (calls int64, capped bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	calls = math.MaxInt64
	for _, a := range t.accounts {
		if a.limit > 0 {
			calls = min(calls, a.left()/max(a.of(call.Worst()), 1))
			capped = true
		}
	}
	return calls, capped
}

// Overdrawn reports whether more is set aside than a cap has left, as after a bill above its reservation.
func (t *Tracker) Overdrawn() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(t.accounts, func(a *account) bool { return a.limit > 0 && a.free() < 0 })
}

// take reserves an amount against every cap, or against none.
func (t *Tracker) take(worst budget.Amount, now time.Time) bool {
	for _, a := range t.accounts {
		if need := a.of(worst); a.limit > 0 && need > a.free() {
			a.need = need
			t.hurry()
			return false
		}
	}
	for _, a := range t.accounts {
		a.reserved += a.of(worst)
		a.lastUsed = now
	}
	return true
}

// awaitChange lets go of the lock until something has changed. It looks again
// after a while in any case, since a period may have ended.
func (t *Tracker) awaitChange(ctx context.Context) error {
	changed := t.changed
	t.waiting++
	t.mu.Unlock()
	select {
	case <-changed:
	case <-time.After(time.Second):
	case <-ctx.Done():
	}
	t.mu.Lock()
	t.waiting--
	return ctx.Err()
}

func (t *Tracker) wake() {
	if t.waiting > 0 {
		close(t.changed)
		t.changed = make(chan struct{})
	}
}

// Settle replaces the reservation of a call, as Reserve returned it, with what the call cost.
func (t *Tracker) Settle(call budget.Call, cost budget.Amount) {
	worst := call.Worst()
	now := time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, a := range t.accounts {
		a.roll(now)
		a.settle(a.of(worst), a.of(cost))
	}
	t.wake()
}

// SawReply learns how much output a call needs. After a reply that a lowered
// cap has cut, no call is made with a cap as low.
func (t *Tracker) SawReply(outputTokens int64, cutByCap bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if cutByCap || t.usualOutput == 0 {
		t.usualOutput = max(t.usualOutput, outputTokens)
		return
	}
	t.usualOutput += (outputTokens - t.usualOutput) / 16
}
