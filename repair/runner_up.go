package repair

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/emend/emend/repair/confidence"
)

// FixRunnerUp is the [Fix.Kind] of a label that the model nearly chose, and that reviewed jobs support better.
const FixRunnerUp = "runner_up"

// runnersUp returns the neighbors' labels that the model nearly gave in place of value, with their probabilities.
// It returns none if no neighbor has the value: the model may know of a label that nobody has reviewed yet.
func (r *run) runnersUp(reply string, value Value) map[string]float64 {
	_, hasLabels := r.task.Output.(Choice)
	chosen, isOne := value.Data.(string)
	isChosen := func(n Neighbor) bool { return bytes.Equal(n.Value, value.JSON) }
	if !hasLabels || !isOne || !slices.ContainsFunc(r.Neighbors, isChosen) {
		return nil
	}
	found := map[string]float64{}
	for _, n := range r.Neighbors {
		label, _ := unquote(n.Value)
		if p := r.Scoring.Doubts.Instead(reply, chosen, label); p >= confidence.MinRunnerUp {
			found[label] = p
		}
	}
	return found
}

// betterRunnerUp returns the valid runner-up that scores highest, or nil if none scores higher than the leader.
func (p *poll) betterRunnerUp(ctx context.Context, leader *ballot) (best *ballot, err error) {
	if len(p.Scoring.RunnersUp) == 0 {
		return nil, nil
	}
	highest, _ := p.score(leader, 0)
	untried := maps.Clone(p.Scoring.RunnersUp)
	for _, n := range p.Neighbors {
		label, _ := unquote(n.Value)
		probability, isUntried := untried[label]
		if !isUntried {
			continue
		}
		delete(untried, label)
		rival := &ballot{answer: label, likelihood: confidence.Likelihood{"": probability}}
		rival.Reading = p.task.read(p.task.ReplyFor(n.Value))
		rival.Fixes = leader.Fixes // a reply that needed rescue still counts as rescued
		score, _ := p.score(rival, 0)
		if score <= highest {
			continue
		}
		isValid, err := p.check(ctx, rival)
		if err != nil {
			return nil, err
		}
		if isValid {
			best, highest = rival, score
		}
	}
	return best, nil
}
