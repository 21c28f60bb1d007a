package runstate

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

// matcher finds saved outcomes for a plan's rows.
type matcher struct {
	setup   Setup
	options Options
	own     *index

	// mu guards the plan's maps while rows are matched side by side.
	mu   sync.Mutex
	plan *Plan
}

// inFlight is how many saved outcomes are read and judged at once.
const inFlight = 16

// work is what is left to do for a job once it has been looked up.
type work func(context.Context) error

// eachJob reads the input, and runs for each job the work that choose returns, unless that is nil.
// Choose is called with the lock held, and once for each id.
func (m *matcher) eachJob(ctx context.Context, choose func(job *wire.Job, key store.Digest) work) error {
	g, working := errgroup.WithContext(ctx)
	g.SetLimit(inFlight)
	visited := map[store.Digest]bool{}
	for r, err := range m.plan.records {
		if err != nil || working.Err() != nil {
			return errors.Join(g.Wait(), err, ctx.Err())
		}
		key := keyOf(r.Job.ID)
		if r.Err != nil || visited[key] {
			continue
		}
		visited[key] = true
		m.mu.Lock()
		do := choose(&r.Job, key)
		m.mu.Unlock()
		if do != nil {
			g.Go(func() error { return do(working) })
		}
	}
	return g.Wait()
}

// matchByID lists the rows, and matches those whose id has an outcome for the same input.
func (m *matcher) matchByID(ctx context.Context) error {
	return m.eachJob(ctx, func(job *wire.Job, key store.Digest) work {
		saved := m.own.current[key]
		r := row{input: store.DigestOf(job.Fingerprint()), seq: saved.seq}
		sameInput := saved.input == r.input
		r.takesDecision = !sameInput && !m.options.ReplaceDecisions
		m.plan.rows[key] = r

		if seq := m.own.correctionOf(saved); seq > 0 && sameInput && !m.options.ReplaceDecisions {
			return func(ctx context.Context) error { return m.takeCorrection(ctx, job, seq) }
		}
		keepsDecision := saved.decided && !m.options.ReplaceDecisions
		if !sameInput || !saved.reusable && !keepsDecision {
			return nil
		}
		return func(ctx context.Context) error {
			o, upToDate, err := m.judge(ctx, m.own, saved.seq, job)
			if o == nil {
				return err
			}
			m.mu.Lock()
			defer m.mu.Unlock()
			m.setMatch(key, saved.seq, o, upToDate)
			return nil
		}
	})
}

// takeCorrection replaces a row's copy with one of the approval at seq.
func (m *matcher) takeCorrection(ctx context.Context, job *wire.Job, seq uint64) error {
	o, upToDate, err := m.judge(ctx, m.own, seq, job)
	if o == nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.adopt(ctx, job, o.Copy(), upToDate, nil)
}

// judge returns the outcome at seq if it is up to date or is a decision, and otherwise nil.
func (m *matcher) judge(ctx context.Context, from *index, seq uint64, job *wire.Job) (*wire.Outcome, bool, error) {
	o, err := from.load(ctx, seq)
	if err != nil {
		return nil, false, store.IgnoreMissing(err)
	}
	if !m.setup.mayGoTo(o, job) {
		return nil, false, nil
	}
	upToDate, err := m.setup.isUpToDate(ctx, o, job)
	if err != nil {
		return nil, false, fmt.Errorf("judging a saved answer by today's checks: %w", err)
	}
	if !upToDate && !o.Decided() {
		return nil, false, nil
	}
	return o, upToDate, nil
}

func (m *matcher) setMatch(key store.Digest, seq uint64, o *wire.Outcome, upToDate bool) {
	m.plan.rows[key] = row{
		input: m.plan.rows[key].input, seq: seq, upToDate: upToDate, matched: true,
		decided: o.Decided(), open: o.Status == repair.Fallback, decidedAt: o.DecisionTime(),
	}
}

// lacks reports whether some row that is not matched has a need that could be met.
func (m *matcher) lacks(offered func(need) bool) bool {
	for _, r := range m.plan.rows {
		if !r.matched && offered(r.need()) {
			return true
		}
	}
	return false
}

// matchByInput copies, to the rows that are not matched, what a folder has for their inputs under any id.
func (m *matcher) matchByInput(ctx context.Context, from *index) error {
	if !m.lacks(func(n need) bool { return from.find(n) > 0 }) {
		return nil
	}
	return m.eachJob(ctx, func(job *wire.Job, key store.Digest) work {
		r := m.plan.rows[key]
		seq := from.find(r.need())
		if r.matched || seq == 0 {
			return nil
		}
		return func(ctx context.Context) error {
			o, upToDate, err := m.judge(ctx, from, seq, job)
			if o == nil {
				return err
			}
			m.mu.Lock()
			defer m.mu.Unlock()
			var retry *wire.Job
			var moved bool
			if from == m.own {
				retry = m.plan.retries[seq]
				moved = m.tryMove(o, seq)
			}
			if !moved {
				o = copyFor(job, o)
			}
			return m.adopt(ctx, job, o, upToDate, retry)
		}
	})
}

// tryMove notes that one of the folder's own outcomes moves to another id, if its job has no more use for it.
// It reports whether it does.
func (m *matcher) tryMove(o *wire.Outcome, seq uint64) bool {
	ref := jobRef{store.DigestOf(o.Key), store.DigestOf(o.Fingerprint)}
	owner, ownerIsRow := m.plan.rows[ref.key]
	inUse := owner.matched && owner.seq == seq
	replaced := ownerIsRow || m.own.current[ref.key].seq != seq
	movable := !inUse && (replaced || o.Status == repair.Fallback)
	if movable && m.plan.moved[ref] < seq {
		m.plan.moved[ref] = seq
		return true
	}
	return false
}

// copyFor readies an outcome that stays where it is for a job.
// Under another id it has no usage, so that none counts twice.
func copyFor(job *wire.Job, o *wire.Outcome) *wire.Outcome {
	switch {
	case o.ID == string(job.ID):
		return o
	case o.Kind() == wire.Results:
		return o.Copy()
	}
	o.Usage = budget.Usage{}
	o.Earlier = nil
	return o
}

// adopt makes an outcome the current one of a job's id, along with any retry that is queued for it.
func (m *matcher) adopt(ctx context.Context, job *wire.Job, o *wire.Outcome, upToDate bool, retry *wire.Job) error {
	o.ID = string(job.ID)
	o.Key = wire.Key(o.ID)
	o.Meta = job.Meta
	if o.Job != nil {
		o.Job.ID = job.ID
		o.Job.Meta = job.Meta
	}
	key := store.DigestOf(o.Key)
	outcomes := m.own.store.Outcomes
	draft, err := outcomes.Draft(ctx, o, nil, false)
	if err != nil {
		return err
	}
	if err := outcomes.Write(ctx, draft, m.plan.rows[key].seq); err != nil {
		return err
	}
	written, err := outcomes.Current(ctx, o.Task, o.Key)
	if err != nil {
		return err
	}
	if old := m.plan.rows[key]; old.open {
		m.plan.closed[old.seq] = true
	}
	m.setMatch(key, written.Seq, o, upToDate)
	if old := m.own.current[key]; old.open {
		m.plan.closed[old.seq] = true
	}
	if retry != nil {
		moved := *retry
		moved.ID = job.ID
		moved.After = written.Seq
		m.plan.retries[written.Seq] = &moved
	}
	return nil
}
