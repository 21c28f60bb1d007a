package web

import (
	"cmp"
	"fmt"

	"github.com/emend/emend/internal/review"
)

// bulkAnswer tells of one step of a bulk decision.
type bulkAnswer struct {
	review.Tally

	// Next, unless zero, is the `after` of the next step.
	Next uint64 `json:"next,omitzero"`
}

func (s *server) inBulk(
	act func(request, []review.Summary, decisionBody) (review.Tally, error),
) func(request) (any, error) {
	return func(r request) (any, error) {
		o, err := r.decision()
		if err != nil {
			return nil, err
		}
		if cmp.Or(r.URL.Query().Get("through"), "0") == "0" {
			return nil, badRequest{errNoPreview}
		}
		page, err := s.wholePage(r, bulkStep)
		if err != nil {
			return nil, err
		}
		tally, err := act(r, page.Items, o)
		return bulkAnswer{tally, page.Next}, err
	}
}

func (s *server) retryAll(r request, items []review.Summary, o decisionBody) (review.Tally, error) {
	return s.desk.RetryAll(r.Context(), items, r.reviewer, o.Changes)
}

func (s *server) discardAll(r request, items []review.Summary, o decisionBody) (review.Tally, error) {
	return s.desk.DiscardAll(r.Context(), items, r.reviewer, o.Reason)
}

// warnings tells what a reviewer should know before retrying or discarding the items that a query picks.
func (s *server) warnings(r request) (any, error) {
	q, err := parseQuery(r.URL.Query(), 0)
	if err != nil {
		return nil, err
	}
	x := s.live.soFar()
	var warnings []string
	if r.PathValue("action") == "retry" {
		tasks := []string{q.Task}
		if q.Task == "" {
			tasks = x.Tasks(q)
		}
		warnings, err = s.desk.StaleTasks(r.Context(), tasks...)
		return map[string][]string{"warnings": warnings}, err
	}
	n, err := x.Retrying(r.Context(), q)
	if n > 0 {
		warnings = append(warnings, fmt.Sprintf("a retry is under way for %s of these, "+
			"and a discard throws away what it brings", count(n)))
	}
	return map[string][]string{"warnings": warnings}, err
}
