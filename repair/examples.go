package repair

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/emend/emend/budget"
)

// Neighbor is a reviewed job whose input is like that of the job in hand.
type Neighbor struct {
	ID string `json:"id"`

	// Input is the reviewed job's [Input.Text]. It is empty unless the model is shown the neighbor.
	Input string `json:"input,omitzero"`

	// Value is what the reviewer approved, as compact JSON.
	Value json.RawMessage `json:"value"`

	// Similarity is from 0 to 1, which is the same input.
	Similarity float64 `json:"similarity"`

	// Weight is the neighbor's say in a value's confidence, where the model's is 1. Zero leaves it to Similarity.
	Weight float64 `json:"weight,omitzero"`

	// Shown says that the neighbor is an example in the job's requests.
	Shown bool `json:"shown,omitzero"`
}

// Examples returns the neighbors that the model is shown, the nearest first.
func (s *State) Examples() []Neighbor {
	var shown []Neighbor
	for _, n := range s.Neighbors {
		if n.Shown {
			shown = append(shown, n)
		}
	}
	return shown
}

func (s *State) exampleIDs() []string {
	var ids []string
	for _, n := range s.Examples() {
		ids = append(ids, n.ID)
	}
	return ids
}

// DropNeighbors takes out those that match, and reports whether there were any.
func (s *State) DropNeighbors(match func(Neighbor) bool) bool {
	if !slices.ContainsFunc(s.Neighbors, match) {
		return false
	}
	s.Neighbors = slices.DeleteFunc(slices.Clone(s.Neighbors), match)
	s.ExamplesCut = true
	return true
}

// hideExample stops showing the least similar example, and reports whether there was one.
func (s *State) hideExample() bool {
	for i, n := range slices.Backward(s.Neighbors) {
		if n.Shown {
			s.Neighbors[i].Shown = false
			s.Neighbors[i].Input = ""
			s.ExamplesCut = s.ExamplesCut || len(s.History) > 0
			return true
		}
	}
	return false
}

// halveExamples makes room after a request that was too large, and reports whether it could. A lower cap
// comes first if the provider has named one that is of use.
func (s *State) halveExamples(failed *FailedCall) bool {
	if failed.FitOutput >= usefulCap {
		return false
	}
	shown := len(s.Examples())
	for range (shown + 1) / 2 {
		s.hideExample()
	}
	return shown > 0
}

// firstRequest is the job's first request, with the nearest example last, where a model heeds it most.
func (r *run) firstRequest() (*Request, error) {
	shown := r.Examples()
	slices.Reverse(shown)
	examples := make([]Example, len(shown))
	for i, n := range shown {
		examples[i] = Example{Input: n.Input, Reply: r.task.ReplyFor(n.Value)}
	}
	req, err := r.request(examples)
	if err != nil || len(shown) == 0 {
		return req, err
	}
	req.Examples = map[int]string{}
	at := len(r.task.compiled().prefix)
	for i, n := range shown {
		req.Examples[at+2*i] = n.ID
		req.Examples[at+2*i+1] = n.ID
	}
	return req, nil
}

// recall gives a new job its neighbors, once.
func (r *run) recall() {
	if r.task.Recall == nil || r.Recalled || len(r.History) > 0 {
		return
	}
	r.Recalled = true
	r.Neighbors, r.Likely = r.task.Recall(r.job)
	if len(r.Examples()) == 0 {
		return
	}
	bare, err := r.request(nil)
	if err != nil {
		return // planning the call meets it again
	}
	profile := r.steps[0].Model.Profile()
	estimates := newEstimates(profile)
	for len(r.Examples()) > 0 {
		if r.examplesFit(bare, profile, mostTokens) || r.examplesFit(bare, profile, estimates.withMargin) {
			return
		}
		r.hideExample()
	}
}

// examplesFit reports whether the examples leave room for a reply in the model's context, and take
// at most half of the tokens that the budget has beyond the bare request, so that a repair is still possible.
func (r *run) examplesFit(bare *Request, p Profile, count counter) bool {
	req, err := r.firstRequest()
	if err != nil {
		return false
	}
	with, without := p.input(req, count), p.input(bare, count)
	fitsContext := p.ContextTokens == 0 || with+r.replyRoom(p) <= p.ContextTokens
	return fitsContext && with-without <= (r.limits.Tokens-without)/2
}

// replyRoom is ample for a reply like the nearest neighbor's.
func (r *run) replyRoom(p Profile) int64 {
	return min(r.outputCap(p), 64+2*int64(len(r.Neighbors[0].Value)))
}

// affordableCall is the next call, with as many of the job's examples as the budget still allows.
func (r *run) affordableCall() (Call, error) {
	r.recall()
	for {
		call, err := r.nextCall()
		if len(r.Neighbors) == 0 {
			return call, err
		}
		_, exceeds := errors.AsType[*budget.ExceededError](err)
		cramped := err == nil && call.Reserved.Output < r.replyRoom(call.Model.Profile())
		if !exceeds && !cramped || !r.hideExample() {
			return call, err
		}
	}
}

// dropOutdatedNeighbors keeps those that suit a new version of the task.
func (r *run) dropOutdatedNeighbors() {
	r.DropNeighbors(func(n Neighbor) bool {
		return r.task.Recall == nil || len(r.task.Output.Read(r.task.ReplyFor(n.Value), false).Problems) > 0
	})
}
