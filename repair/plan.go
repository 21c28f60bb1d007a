package repair

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/emend/emend/budget"
)

func (r *run) ledger() *budget.Ledger {
	ledger := &budget.Ledger{Limits: r.limits, Spent: r.Spent}
	if r.whole != nil {
		ledger.Spent.Usage = r.whole.Spent.Usage
	}
	for _, call := range r.Pending {
		ledger.Reserved = ledger.Reserved.Plus(call.Reserved.Worst)
	}
	return ledger
}

// plan makes the job's next call pending, if the budget allows one.
func (r *run) plan() error {
	if err := r.ledger().Open(time.Now()); err != nil {
		return err
	}
	if r.Lost >= maxLost {
		return r.tooManyLost()
	}
	call, err := r.affordableCall()
	if err != nil {
		return err
	}
	if delay := r.steps[call.Step].Delay; delay > 0 && r.NotBefore.IsZero() {
		r.NotBefore = time.Now().Add(delay)
	}
	call.NotBefore = r.NotBefore
	r.addPending(call)
	return nil
}

func (s *State) addPending(call Call) {
	s.Planned++
	call.ID = s.Planned
	s.Pending = append(s.Pending, call)
}

// loseFirstCall books a first call that may have been sent before anything was known of it.
func (r *run) loseFirstCall() {
	r.InFlight = 0
	if call, err := r.affordableCall(); err == nil { // a call that cannot be planned was never made
		r.lose(call.Reserved.Worst)
	}
}

// nextCall builds the next request and reserves its worst case.
func (r *run) nextCall() (Call, error) {
	req, err := r.firstRequest()
	if err != nil {
		return Call{}, err
	}
	first := *req
	index := r.stepOf(r.Spent.Attempts)
	step := r.steps[index]
	if step.Temperature != nil {
		req.Temperature = *step.Temperature
	}
	purpose := r.addFeedback(req)
	if step.Instructions != "" {
		req.addToLast(step.Instructions)
	}

	profile := step.Model.Profile()
	size := inputSize{profile: profile, first: &first, request: req, billed: r.billedInput(profile.Name)}
	reserved, err := r.reserve(size, r.outputCap(profile))
	req.MaxOutput = reserved.Output
	req.Timeout = reserved.Timeout
	req.Failures = new(r.Failures)
	req.LogProbs = r.task.Confidence != nil
	return Call{
		Purpose: purpose, Step: index, ModelName: profile.Name, Price: profile.Price,
		Reserved: reserved, Model: step.Model, Request: req,
	}, err
}

// addFeedback turns the first request into a repair, unless no reply has come yet.
func (r *run) addFeedback(req *Request) Purpose {
	if len(r.History) == 0 {
		return PurposeFirst
	}
	if r.task.patchable(r.State) {
		req.Messages = slices.Concat(req.Messages, r.patchRequest())
		req.Format = r.task.compiled().patchFormat
		return PurposePatch
	}
	// A model that was told only of the likely labels is now told of all.
	req.Messages = slices.Concat(r.task.compiled().prefix[:1], req.Messages[1:])
	switch {
	case r.task.Feedback == FeedbackNone:
		req.Temperature = warmer(req.Temperature, len(r.History))
	case r.asksAfresh(len(r.History) - 1):
		r.askAfresh(req)
	default:
		req.Messages = append(req.Messages, r.showMistakes(r.task.Feedback)...)
	}
	return PurposeRepair
}

// outputCap is the cap that the next call wants, before the budget has its say.
func (r *run) outputCap(p Profile) int64 {
	want := cmp.Or(r.Cap, r.task.MaxOutput, p.OutputCap, DefaultOutputCap)
	if r.task.MaxOutput == 0 && !r.Shrunk { // the model's own cap rises once it is seen to reason
		want = max(want, p.OutputCap)
	}
	if p.MaxOutput > 0 {
		return min(want, p.MaxOutput)
	}
	return want
}

// billedInput is the most input that a model has billed this job for one call, or zero.
func (r *run) billedInput(model string) int64 {
	if r.ExamplesCut { // what was billed is no measure of a request that has changed
		return 0
	}
	var most int64
	for _, a := range r.History {
		if a.Model == model && !a.Usage.Estimated {
			most = max(most, a.Usage.InputTokens)
		}
	}
	return most
}

// reserve counts the input in the safest way that leaves the reply enough room:
// by its bytes, which cannot be too few; by an estimate with a margin; or by the estimate alone.
func (r *run) reserve(size inputSize, want int64) (budget.Reservation, error) {
	ledger := r.ledger()
	call := budget.Call{Output: want, Extra: size.profile.ExtraOutput, Price: size.profile.Price}
	if call.Price != nil && call.Price.Long != nil { // an estimate a few tokens short must not halve the price
		call.Price = new(call.Price.ForInput(size.tokens(mostTokens)))
	}
	reserveBy := func(count counter) (budget.Reservation, error) {
		call.Input = size.tokens(count)
		return ledger.Reserve(call)
	}
	reserved, err := reserveBy(mostTokens)
	if err == nil && reserved.Output >= want/2 {
		return reserved, nil
	}
	if _, err := reserveBy(fewestTokens); err != nil { // so that a hopeless input is not tokenised
		return budget.Reservation{}, err
	}
	estimates := newEstimates(size.profile)
	reserved, err = reserveBy(estimates.withMargin)
	if err == nil && reserved.Output >= min(want, usefulCap) {
		return reserved, nil
	}
	return reserveBy(estimates.tokens)
}

// inputSize is what is known of a request's input tokens.
type inputSize struct {
	profile Profile

	// request starts with the messages of first, for which the model has billed at most so much, or not at all.
	first, request *Request
	billed         int64
}

// tokens is the request's input, with the text that has not been billed measured by count.
func (s inputSize) tokens(count counter) int64 {
	if s.billed == 0 {
		return s.profile.input(s.request, count)
	}
	known := max(s.billed, messagesInput(s.first.Messages, fewestTokens))
	for i, m := range s.request.Messages {
		added := m.Text
		if i < len(s.first.Messages) {
			added = strings.TrimPrefix(added, s.first.Messages[i].Text)
		}
		if added != "" {
			known += messageFraming + count(added)
		}
	}
	return known + s.profile.schemaInput(s.request, count)
}
