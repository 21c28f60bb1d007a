package repair

import (
	"cmp"
	"slices"

	"github.com/emend/emend/budget"
)

// call is the next request of a job, fitted to its budget. It is that request's [Meter].
type call struct {
	run      *run
	step     int
	profile  Profile
	request  *Request
	patch    bool
	reserved budget.Reservation

	took     budget.Duration // by the last try
	timedOut bool            // the last try used up the working time
	waiting  bool
}

// plan builds the next request and reserves its worst case.
func (r *run) plan() (*call, error) {
	c := &call{run: r, step: min(max(r.Spent.Attempts, r.Floor), len(r.steps)-1)}
	step := r.steps[c.step]
	c.profile = step.Model.Profile()

	req := *r.first
	c.request = &req
	if step.Temperature != nil {
		req.Temperature = *step.Temperature
	}
	if c.patch = r.task.patchable(r.State); c.patch {
		req.Messages = slices.Concat(req.Messages, r.patchRequest())
		req.Format = r.task.compiled().patchFormat
	} else if len(r.History) > 0 {
		feedback, repeats := r.feedback(r.task.Feedback)
		req.Messages = slices.Concat(req.Messages, feedback)
		req.Temperature = warmer(req.Temperature, repeats)
	}
	if step.Instructions != "" {
		req.Messages = slices.Clone(req.Messages)
		req.Messages[len(req.Messages)-1].Text += "\n\n" + step.Instructions
	}

	want := cmp.Or(r.Cap, r.task.MaxOutput, c.profile.OutputCap, DefaultOutputCap)
	err := c.reserve(min(want, cmp.Or(c.profile.MaxOutput, want)))
	req.MaxOutput = c.reserved.Output
	return c, err
}

// reserve counts the input by its bytes, which cannot be too few, as long as
// that leaves half the cap. Nearer the limit it tokenises, unless even the
// lowest count would not fit, with as wide a margin as leaves room for a reply.
func (c *call) reserve(want int64) (err error) {
	ledger := c.run.ledger()
	by := func(tokens func(string) int64) (budget.Reservation, error) {
		return ledger.Reserve(budget.Call{Input: c.input(tokens), Output: want, Price: c.profile.Price})
	}
	if c.reserved, err = by(byteCount); err == nil && c.reserved.Output >= want/2 {
		return nil
	}
	if _, err := by(leastCount); err != nil {
		return err
	}
	counted := estimates{}
	if c.reserved, err = by(counted.wide); err == nil && c.reserved.Output >= min(want, usefulCap) {
		return nil
	}
	c.reserved, err = by(counted.likely)
	return err
}

// input is the request's input tokens, with text measured by tokens.
func (c *call) input(tokens func(string) int64) int64 {
	messages, source := c.request.Messages, len(c.run.first.Messages)
	var schema int64
	if f := c.run.first.Format; f != nil && c.profile.SchemaTwice {
		schema = tokens(string(f.Schema))
	}
	// What this model has billed for the same task and source is known, and only the rest is not.
	var known int64
	for _, a := range c.run.History {
		if a.Model == c.profile.Name && !a.Usage.Estimated {
			known = max(known, a.Usage.InputTokens)
		}
	}
	if known == 0 {
		return requestFraming + c.profile.Framing + schema + count(messages, tokens)
	}
	known = max(known, count(messages[:source], leastCount))
	return known + schema + count(messages[source:], tokens) + tokens(c.run.steps[c.step].Instructions)
}

// Forecast returns about how many input tokens the first call for an input counts as, without a call.
func (t *Task) Forecast(in Input) (int64, error) {
	req, err := t.FirstRequest(in)
	if err != nil {
		return 0, err
	}
	return count(req.Messages, leastCount), nil
}
