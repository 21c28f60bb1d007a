package repair

import (
	"context"

	"github.com/emend/emend/budget"
)

// SideBySide is the most calls of one job that should be in flight at once.
const SideBySide = 8

// maxPending is the most calls that one [Task.Next] returns. Each is in the job's state, with its branch.
const maxPending = 32

// branch returns the run of a job within the job, such as the reading of one part. Branches are numbered from 1.
// Each has its own attempts, working time and failures. All spend the job's tokens and money.
func (r *run) branch(n int, t *Task, in Input) *run {
	if r.Branches == nil {
		r.Branches = map[int]*State{}
	}
	if r.Branches[n] == nil {
		r.Branches[n] = &State{TaskVersion: t.Version, Floor: r.Floor}
	}
	b := &run{State: r.Branches[n], task: t, job: r.job, steps: r.steps, limits: r.job.Budget, whole: r.State}
	b.job.Input = in
	b.limitAttempts()
	return b
}

// stepBranch is [Task.Next] for branch n. The caller deletes the branch once it has returned an outcome.
// Until then its next call is made pending, if that fits beside the others. If not, it waits for a later step.
func (r *run) stepBranch(ctx context.Context, n int, b *run) (out *Outcome, waits bool, err error) {
	out, err = b.step(ctx)
	calls := b.Pending
	b.Pending = nil
	if out != nil || err != nil {
		return out, false, err
	}
	call := calls[0]
	if len(r.Pending) >= call.mostPending() || !r.ledger().Fits(call.Reserved) {
		return nil, true, nil
	}
	call.Branch = n
	r.addPending(call)
	return nil, false, nil
}

// takeSpending moves what a branch has spent to the job.
func (s *State) takeSpending(branch *State) {
	s.Spent.Usage = s.Spent.Usage.Plus(branch.Spent.Usage)
	s.RateLimited += branch.RateLimited
	branch.Spent.Usage = budget.Usage{}
	branch.RateLimited = 0
}
