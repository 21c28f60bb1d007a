package pace

import (
	"github.com/emend/emend/budget/spend"
	"github.com/emend/emend/repair"
)

// Batches returns [Endpoint.Batches] of the first endpoint. Batches are not paced, and do not fail over.
func (m *Model) Batches() repair.Model { return m.batches }

// InBatches implements [repair.BatchModel].
func (m *Model) InBatches() repair.Model {
	if !m.usesBatches {
		return nil
	}
	return m.batches
}

// Spend returns what keeps the fleet's spend caps, for calls that no [Permit] covers.
func (f *Fleet) Spend() *spend.Tracker { return f.spend }

// UnlessCutByCap returns the reply to such a call, for which a spend cap has lowered the
// output cap to cappedAt, or with zero has not. If that has cut it, it is a failure.
func (f *Fleet) UnlessCutByCap(reply repair.Reply, cappedAt int64) (repair.Reply, error) {
	if reply.Cut && cappedAt > 0 {
		f.spend.SawReply(cappedAt, true)
		return repair.Reply{}, cutBySpendCap(reply)
	}
	f.spend.SawReply(reply.Usage.OutputTokens, false)
	return reply, nil
}
