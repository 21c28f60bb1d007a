package repair

import "slices"

// AuditDetail is what [Task.Flag] returns for a value that it picked at random.
const AuditDetail = "picked for the audit sample"

// Audit marks a value that would have been published, and was picked at random for review instead.
type Audit struct {
	// Threshold and MaxWrong are the task's [Confidence.Min] and [Confidence.MaxWrong] at the time.
	Threshold float64 `json:"threshold,omitzero"`
	MaxWrong  float64 `json:"max_wrong,omitzero"`

	// Models is [Task.ModelIDs], or the name of the model that answered in their place.
	Models []string `json:"models"`
}

// AuditOf returns the mark for a job's outcome, or nil if it was not picked.
func (t *Task) AuditOf(job Job, out *Outcome) *Audit {
	if out.Reason != ReasonFlagged || out.Detail != AuditDetail {
		return nil
	}
	audit := &Audit{Models: t.ModelIDs()}
	if last := out.History[len(out.History)-1]; !t.IsOwnAnswer(job, last.Model) {
		audit.Models = []string{last.Model}
	}
	if t.Confidence != nil {
		audit.Threshold = t.Confidence.Min
		audit.MaxWrong = t.Confidence.MaxWrong
	}
	return audit
}

// ModelIDs lists the models of the ladder as their providers name them. Steps in a row on one model give one entry.
func (t *Task) ModelIDs() []string {
	var ids []string
	for _, step := range slices.CompactFunc(slices.Clone(t.Steps), haveSameModel) {
		ids = append(ids, step.Model.Profile().id())
	}
	return ids
}

func haveSameModel(a, b Step) bool { return a.Model.Profile().Name == b.Model.Profile().Name }

func (p Profile) id() string {
	if p.ID == "" {
		return p.Name
	}
	return p.ID
}

// IsOwnAnswer reports whether an answer of the named model came by the task's own ladder. That of a failover
// did not, nor that of a model which the job chose. A calibration says nothing of those.
func (t *Task) IsOwnAnswer(job Job, model string) bool {
	isModel := func(step Step) bool { return step.Model.Profile().Name == model }
	if job.Model != nil && len(t.ModelIDs()) > 1 {
		return false
	}
	return slices.ContainsFunc(t.Steps, isModel)
}

// MakesPromise reports whether the task's threshold comes from a calibration.
func (t *Task) MakesPromise() bool { return t.Confidence != nil && t.Confidence.MaxWrong > 0 }
