package audit

import (
	"context"
	"slices"

	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/confidence"
)

// Latest returns the most recent sample of a task as it is now. It is empty if there is none.
func Latest(ctx context.Context, s *store.Store, t *repair.Task) (*Sample, error) {
	var ledger Ledger
	err := s.Outcomes.Scan(ctx, Scan(s, t.Name), func(r *store.Record) error {
		_, err := ledger.Visit(ctx, s, r)
		return err
	})
	for _, sample := range slices.Backward(ledger.Samples()) {
		if sample.IsOf(t) {
			return sample, err
		}
	}
	return &Sample{}, err
}

// ShowsHigherThresholds reports whether the sample can tell what a higher
// threshold than its own would do. It cannot where that would ask the next
// model, or ask for more votes, since nobody has judged those answers.
func (s *Sample) ShowsHigherThresholds(votes int) bool {
	return len(s.Models) <= 1 && (votes <= 1 || s.Threshold == 0)
}

// Cases makes cases to calibrate on, for a task with that many votes. None
// is below the sample's threshold, under which nothing was audited.
func (s *Sample) Cases(votes int) []confidence.Case {
	var cases []confidence.Case
	for _, v := range s.Verdicts {
		if v.Confidence == nil {
			continue
		}
		answer := confidence.Answer{Confidence: s.Threshold, Wrong: v.Wrong}
		if s.ShowsHigherThresholds(votes) {
			answer.Confidence = *v.Confidence
		}
		cases = append(cases, confidence.Case{answer})
	}
	return cases
}
