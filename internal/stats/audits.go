package stats

import (
	"math"
	"slices"
	"time"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/audit"
	"github.com/emend/emend/repair/confidence"
)

// Audit is what reviewers made of a random sample of the values that a task version would have published.
type Audit struct {
	Task      string   `json:"task"`
	Version   string   `json:"version"`
	Models    []string `json:"models"`
	Threshold float64  `json:"threshold"`

	// Of the Audited values some were Wrong. The true share is from LowPercent to HighPercent, with 95% confidence.
	Audited      int     `json:"audited"`
	Wrong        int     `json:"wrong"`
	WrongPercent float64 `json:"wrong_percent"`
	LowPercent   float64 `json:"low_percent"`
	HighPercent  float64 `json:"high_percent"`

	// MaxWrongPercent is the promise of the task's calibration, if any. Broken says that it is clearly not kept.
	MaxWrongPercent float64 `json:"max_wrong_percent,omitzero"`
	Broken          bool    `json:"promise_broken"`
}

// addAudits reads in full an outcome that follows an audit, which few do.
func (t *tally) addAudits(o *outcome, body []byte) {
	if !slices.ContainsFunc(o.Earlier, func(r run) bool { return r.Audit != nil }) {
		return
	}
	if whole, err := wire.DecodeOutcome(body); err == nil {
		t.audits.Add(whole)
	}
}

func (t *tally) reportAudits(q Query) (list []Audit) {
	for _, s := range t.audits.Samples() {
		broken := s.Broken()
		s.Verdicts = slices.DeleteFunc(s.Verdicts, func(v audit.Verdict) bool {
			return !q.keeps(place{task: s.Task, version: s.Version, model: v.Model, at: v.Time}, time.Nanosecond)
		})
		audited, wrong := len(s.Verdicts), s.Wrong()
		if audited == 0 {
			continue
		}
		low, high := confidence.Interval(wrong, audited)
		list = append(list, Audit{
			Task: s.Task, Version: s.Version, Models: s.Models, Threshold: s.Threshold,
			Audited: audited, Wrong: wrong, WrongPercent: Percent(wrong, audited),
			LowPercent: asPercent(low), HighPercent: asPercent(high),
			MaxWrongPercent: asPercent(s.MaxWrong), Broken: broken,
		})
	}
	return list
}

func asPercent(share float64) float64 { return math.Round(1e4*share) / 100 }
