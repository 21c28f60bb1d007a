package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair/confidence"
)

// A poll compares a job's valid value with its model's other readings of the input.
type poll struct {
	*run
	known confidence.Signals

	// ballots are the readings that hold a value. The first is the job's own.
	ballots []*ballot

	// size is the most readings to compare, and unasked how many of them have not been made.
	size, unasked int
}

// A ballot is a reading, and the number of readings that have its value.
type ballot struct {
	Verdict
	answer any
	count  int

	// likelihood is nil for a vote.
	likelihood confidence.Likelihood
}

func (r *run) newPoll() *poll {
	own := Reading{Value: parseValue(r.Last.JSON), Fixes: r.History[r.Last.Attempt].Fixes}
	p := &poll{run: r, known: r.signals(), size: 1}
	p.ballots = []*ballot{{
		Verdict: Verdict{Reading: own, Evidence: r.Last.Evidence}, answer: r.task.answerIn(own.Value), likelihood: r.Scoring.Likelihood,
	}}
	if r.Scoring.Likelihood.Covers(own.Value.Data) {
		return p
	}
	p.size = max(r.task.Confidence.Votes, 1+len(r.Scoring.Votes))
	p.unasked = p.size - 1 - len(r.Scoring.Votes)
	for _, vote := range r.Scoring.Votes {
		if vote.Cut || r.task.abstention(vote.Reply) != "" {
			continue
		}
		if reading := r.task.read(vote.Reply); reading.Value.JSON != nil {
			p.ballots = append(p.ballots, &ballot{Verdict: Verdict{Reading: reading}, answer: r.task.answerIn(reading.Value)})
		}
	}
	for _, b := range p.ballots {
		for _, other := range p.ballots {
			if b.agreesWith(other) {
				b.count++
			}
		}
	}
	return p
}

func (b *ballot) agreesWith(other *ballot) bool {
	return jsonvalue.Equal(b.answer, other.answer)
}

// leader returns the earliest reading of the valid value that most readings have.
func (p *poll) leader(ctx context.Context) (*ballot, error) {
	leader := p.ballots[0]
	for i, b := range p.ballots {
		if b.count <= leader.count || slices.ContainsFunc(p.ballots[:i], b.agreesWith) {
			continue
		}
		isValid, err := p.check(ctx, b)
		if err != nil {
			return nil, err
		}
		if isValid {
			leader = b
		}
	}
	return leader, nil
}

// check runs the task's checks on a ballot, and gives it their verdict.
func (p *poll) check(ctx context.Context, b *ballot) (isValid bool, err error) {
	verdict, err := p.task.check(ctx, p.job.Input, b.Reading)
	if errors.Is(err, ErrTooLarge) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	b.Verdict = verdict
	return len(verdict.Problems) == 0, nil
}

// score is that of a reading, if so many of the unasked readings agree with it and the others do not.
func (p *poll) score(b *ballot, agreeing int) (whole float64, fields map[string]float64) {
	signals := p.known
	signals.Readings = p.size
	signals.Others = slices.Repeat([]any{b.answer}, agreeing)
	for _, other := range p.ballots {
		if other != b {
			signals.Others = append(signals.Others, other.answer)
		}
	}
	signals.Likelihood = b.likelihood
	return confidence.Score(b.answer, signals)
}

// needsVote reports whether another reading could change what becomes of the job.
// Where the threshold decides nothing, the score itself is what is wanted.
func (p *poll) needsVote(leader *ballot) bool {
	threshold := p.task.Confidence.Min
	if p.unasked == 0 || threshold <= 0 || threshold > 1 {
		return p.unasked > 0
	}
	reaches := func(b *ballot, agreeing int) bool {
		whole, _ := p.score(b, agreeing)
		return whole >= threshold
	}
	isContested := p.unasked > leader.count // by a value that no reading has yet
	mayPass := reaches(leader, p.unasked)
	for _, rival := range p.ballots {
		if !rival.agreesWith(leader) && rival.count+p.unasked >= leader.count {
			isContested = true
			mayPass = mayPass || reaches(rival, p.unasked)
		}
	}
	hasPassed := !isContested && reaches(leader, 0)
	return mayPass && !hasPassed
}

// shortfall says which signal a score lacked, if any.
func (p *poll) shortfall() string {
	own := p.ballots[0].Value.Data
	switch {
	case p.size > 1:
		return fmt.Sprintf("%d of %d readings were made", p.size-p.unasked, p.size)
	case !p.Scoring.Likelihood.Covers(own):
		return "the model gave no log probabilities for the value: set confidence.votes to compare its readings"
	}
	return ""
}

// planVote makes another reading pending, and reports whether the budget allows one.
// It is the first call over again, on the step that gave the value.
func (r *run) planVote() bool {
	afresh := *r
	afresh.State = new(*r.State)
	afresh.Floor = r.stepOf(r.Spent.Attempts - 1)
	afresh.Neighbors = slices.Clone(r.Neighbors) // a vote may be shown fewer of them
	afresh.Recalled = true
	afresh.History = nil
	afresh.Last = nil
	afresh.Spent.Attempts = 0
	if afresh.plan() != nil {
		return false
	}
	r.Planned = afresh.Planned
	r.Pending = afresh.Pending

	vote := &r.Pending[0]
	vote.Purpose = PurposeVote
	vote.NotBefore = time.Time{}
	vote.Request.LogProbs = false
	// A model must be free to differ. Each vote is a little warmer, so that no cache answers it with the one before.
	vote.Request.Temperature = warmer(vote.Request.Temperature, len(r.Scoring.Votes)+2)
	return true
}
