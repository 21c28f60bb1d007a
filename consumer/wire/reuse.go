package wire

import (
	"cmp"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
)

// HeaderReuseKey is on the outcomes of a task that reuses answers. It is the same where the question was.
const HeaderReuseKey = "Emend-Reuse-Key"

// Original tells of the job whose answer was reused.
type Original struct {
	// Model gave the value. It is empty if a reviewer did.
	Model string `json:"model,omitzero"`

	// Usage is what that job spent, and so about what this one has saved.
	Usage budget.Usage `json:"usage"`
}

// AnsweredBy names the model that gave a result's value, or is empty if no model did.
func (o *Outcome) AnsweredBy() string {
	switch {
	case o.Original != nil:
		return o.Original.Model
	case len(o.History) > 0:
		return o.History[len(o.History)-1].Model
	}
	return ""
}

// Copy returns a result as the outcome of an equal job, which has made no call. Of the original it has
// nothing but the value and what vouches for that. The caller gives it its id, key and meta.
func (o *Outcome) Copy() *Outcome {
	c := &Outcome{
		Task: o.Task, TaskVersion: o.TaskVersion, Fingerprint: o.Fingerprint,
		Outcome: repair.Outcome{
			Status: o.Status, Value: o.Value, Evidence: o.Evidence, Omitted: o.Omitted, Score: o.Score,
		},
		Reused:   cmp.Or(o.Reused, o.Key),
		Original: cmp.Or(o.Original, &Original{Model: o.AnsweredBy(), Usage: o.Usage}),
	}
	if o.Status == StatusApproved {
		c.Decision = o.Decision
	}
	if c.Original.Usage.USD != nil {
		c.Usage.USD = new(budget.USD)
	}
	return c
}
