package runstate

import (
	"context"
	"time"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
)

// mayTakeDecision reports whether another folder may have a decision for some row, matched or not.
func (m *matcher) mayTakeDecision(offered func(need) bool) bool {
	if m.options.ReplaceDecisions {
		return false
	}
	for _, r := range m.plan.rows {
		if offered(r.need()) {
			return true
		}
	}
	return false
}

// takeDecisions puts another folder's decisions in the place of the rows' own outcomes.
func (m *matcher) takeDecisions(ctx context.Context, from *index) error {
	if !m.mayTakeDecision(func(n need) bool { return from.decisions[n.input] > 0 }) {
		return nil
	}
	return m.eachJob(ctx, func(job *wire.Job, key store.Digest) work {
		r := m.plan.rows[key]
		seq := from.decisionFor(key, r)
		if seq == 0 {
			return nil
		}
		return func(ctx context.Context) error {
			o, upToDate, err := m.judge(ctx, from, seq, job)
			if o == nil || !m.isNewerDecision(r, o.DecisionTime()) {
				return err
			}
			m.mu.Lock()
			defer m.mu.Unlock()
			return m.adopt(ctx, job, o, upToDate, nil)
		}
	})
}

// decisionFor returns the sequence of the decision that a row may take, or zero. Equal inputs
// may have been decided differently, so a row that is decided looks only under its own id.
func (x *index) decisionFor(key store.Digest, r row) uint64 {
	if same := x.current[key]; same.decided && same.input == r.input {
		return same.seq
	}
	if r.decided {
		return 0
	}
	return x.decisions[r.input]
}

// isNewerDecision reports whether a decision is later than a row's own. If the row has none, it must not be
// from before the user last had decisions replaced.
func (m *matcher) isNewerDecision(r row, decidedAt time.Time) bool {
	if r.decided {
		return decidedAt.After(r.decidedAt)
	}
	return !decidedAt.Before(m.plan.info.ReplacedAt)
}
