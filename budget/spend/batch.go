package spend

import (
	"context"
	"encoding/json"
	"time"

	"github.com/emend/emend/budget"
)

// Batch is calls that outlive the worker that sent them. It has a statement of its own on
// the board, which whoever ends it replaces, so it counts once however many workers see it through.
// It counts in the hour and the day in which it was sent.
type Batch struct {
	// Name is unique, and fit for a key.
	Name string
	Sent time.Time
}

// Release gives back what [Tracker.Reserve] has set aside for calls that are not made.
func (t *Tracker) Release(reserved budget.Amount) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, a := range t.accounts {
		a.reserved -= a.of(reserved)
	}
	t.wake()
}

// Transfer makes what [Tracker.Reserve] has set aside for some calls the batch's. After an error nothing has changed.
func (t *Tracker) Transfer(ctx context.Context, b Batch, reserved budget.Amount) error {
	if err := t.putBatch(ctx, b, budget.Amount{}, reserved); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.batches[b.Name] = reserved
	for _, a := range t.accounts {
		if n := a.of(reserved); a.shared { // the lease goes with it, or it could be used twice
			a.reserved -= n
			a.asked = max(a.asked-n, 0)
			a.granted = max(a.granted-n, 0)
		}
	}
	return nil
}

// Adopt sets the worst case of another worker's batch aside under the caps that are not on the board.
func (t *Tracker) Adopt(b Batch, worst budget.Amount) { t.replaceBatch(b, worst, budget.Amount{}) }

// Leave ends this worker's part in a batch that it has not settled.
func (t *Tracker) Leave(b Batch) { t.replaceBatch(b, budget.Amount{}, budget.Amount{}) }

// SettleBatch replaces a batch's worst case with its cost. After an error nothing has changed.
func (t *Tracker) SettleBatch(ctx context.Context, b Batch, cost budget.Amount) error {
	if err := t.putBatch(ctx, b, cost, cost); err != nil {
		return err
	}
	t.replaceBatch(b, budget.Amount{}, cost)
	return nil
}

// replaceBatch changes what a batch has reserved under the caps that are not on the board, and adds its cost.
func (t *Tracker) replaceBatch(b Batch, worst, cost budget.Amount) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, a := range t.accounts {
		if !a.shared {
			a.roll(time.Now())
			a.settle(a.of(t.batches[b.Name])-a.of(worst), a.of(cost))
		}
	}
	t.batches[b.Name] = worst
	if worst == (budget.Amount{}) {
		delete(t.batches, b.Name)
	}
	t.wake()
}

func (t *Tracker) putBatch(ctx context.Context, b Batch, spent, leased budget.Amount) error {
	s := statement{Batch: true, Entries: map[string]entry{}}
	t.mu.Lock()
	for _, a := range t.accounts {
		if a.shared && a.limit > 0 {
			s.Entries[a.name] = entry{Period: b.Sent.Truncate(a.period).Unix(), Spent: a.of(spent), Lease: a.of(leased)}
		}
	}
	t.mu.Unlock()
	if len(s.Entries) == 0 {
		return nil
	}
	value, _ := json.Marshal(s) // it has only numbers and a time
	return t.board.Put(ctx, keyPrefix+"batch-"+b.Name, value, statementTTL)
}
