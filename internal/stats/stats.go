// Package stats turns stored outcomes into rates, costs and advice.
//
// The unit is one run of the repair loop. A fallback stays a fallback, with
// what it cost, after it has been approved, discarded or retried; the decision
// is counted beside it, and a retry is a run of its own. [Read] scans the
// outcomes once and [Live] follows them, and both come to the same numbers.
package stats

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

// Query says what to report. The zero value is everything.
type Query struct {
	// Task, Version and Model, unless empty, keep only the jobs that have them.
	// A job's model is that of its first attempt.
	Task, Version, Model string

	// Then has further tasks to keep beside Task.
	Then []string

	// Since and Until, unless zero, keep the outcomes from Since and before Until.
	Since, Until time.Time

	// By splits the totals into [Report.Groups].
	By []Dimension
}

// Dimension is something to group by.
type Dimension string

// The dimensions. Periods are in UTC, and weeks are ISO 8601's.
const (
	ByTask    Dimension = "task"
	ByVersion Dimension = "version"
	ByModel   Dimension = "model"
	ByHour    Dimension = "hour"
	ByDay     Dimension = "day"
	ByWeek    Dimension = "week"
	ByMonth   Dimension = "month"
)

var (
	kinds   = []Dimension{ByTask, ByVersion, ByModel}
	periods = []Dimension{ByHour, ByDay, ByWeek, ByMonth}
)

// GroupBy adds the dimensions in a list such as "task,day" to By.
func (q *Query) GroupBy(list string) error {
	isPeriod := func(d Dimension) bool { return slices.Contains(periods, d) }
	for name := range strings.SplitSeq(list, ",") {
		d := Dimension(strings.TrimSpace(name))
		if !slices.Contains(kinds, d) && (!isPeriod(d) || slices.ContainsFunc(q.By, isPeriod)) {
			return fmt.Errorf("want any of %v and one of %v", kinds, periods)
		}
		q.By = append(q.By, d)
	}
	return nil
}

// keeps reports whether a cell that is width long overlaps what the query asks for.
func (q *Query) keeps(p place, width time.Duration) bool {
	allows := func(wanted, name string) bool { return wanted == "" || wanted == name }
	isOfTask := allows(q.Task, p.task) || slices.Contains(q.Then, p.task)
	isNamed := isOfTask && allows(q.Version, p.version) && allows(q.Model, p.model)
	isLateEnough := q.Since.IsZero() || p.at.Add(width).After(q.Since)
	isEarlyEnough := q.Until.IsZero() || p.at.Before(q.Until)
	return isNamed && isLateEnough && isEarlyEnough
}

// clockSkew allows for a worker, which stamps an outcome, being ahead of the server, which finds it by time.
const clockSkew = 10 * time.Minute

// Read reports on the outcomes that are stored now.
func Read(ctx context.Context, s *store.Store, q Query) (Report, error) {
	t := newTally(time.Now())
	t.only = q
	if slices.Contains(q.By, ByHour) {
		t.widest = time.Hour
	}
	var scan store.Scan
	if q.Task != "" {
		for _, task := range append([]string{q.Task}, q.Then...) {
			if err := wire.ValidTask(task); err != nil {
				return Report{}, err
			}
			scan.Subjects = append(scan.Subjects, s.Layout.Outcomes(wire.AnyKind, task, "*"))
		}
	}
	if !q.Since.IsZero() {
		scan.Since = q.Since.Add(-clockSkew)
	}
	err := s.Outcomes.Scan(ctx, scan, func(r *store.Record) error {
		body, err := bodyOf(ctx, s, r)
		t.add(r.Seq, body)
		return err
	})
	if err != nil {
		return Report{}, err
	}
	report := t.report(q)
	report.CaughtUp = true
	return report, nil
}

// bodyOf returns what there is to count of a record, which may be nothing.
func bodyOf(ctx context.Context, s *store.Store, r *store.Record) ([]byte, error) {
	body, err := s.Outcomes.Body(ctx, r)
	switch {
	case !errors.Is(err, store.ErrNotFound):
		return body, err
	case r.Status() == repair.Fallback:
		return nil, nil // it was replaced just now, and its successor has it whole
	}
	return r.Data, nil // the summary
}
