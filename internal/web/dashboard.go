package web

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/stats"
	"github.com/emend/emend/internal/store"
)

type dashboardView struct {
	frame
	stats.Report
	Filter filter
	Period string

	// Tasks are all that can be picked, and Work the state of those that are.
	Tasks []string
	Work  []work

	Outcomes, Spend chart
}

// work is a task's unanswered jobs, with the widths of their bar in percent.
type work struct {
	store.TaskStatus
	Unanswered             uint64
	RunningEnd, WaitingEnd float64
}

func (s *server) dashboard(w http.ResponseWriter, r request) error {
	q := stats.Query{Task: r.URL.Query().Get("task")}
	period := cmp.Or(r.URL.Query().Get("period"), "24h")
	if period != "all" {
		age, err := review.ParseAge(period)
		if err != nil {
			return err
		}
		q.Since = time.Now().Add(-age)
	}
	numbers := s.live.stats()
	status, err := s.desk.Store.Fleet.Status(r.Context())
	if err != nil {
		return err
	}
	v := dashboardView{
		frame: s.frame(r, "Dashboard", "page"), Report: numbers.Report(q),
		Filter: filterOf(r.URL.Query()), Period: period,
	}
	v.Refresh = 10
	if !v.CaughtUp {
		v.Refresh = 1
	}
	v.Outcomes = outcomesChart(v.Report)
	v.Spend = spendChart(v.Report)
	for _, t := range status {
		v.Tasks = append(v.Tasks, t.Task)
		if q.Task == "" || q.Task == t.Task {
			v.Work = append(v.Work, workOf(t))
		}
	}
	for _, g := range numbers.Report(stats.Query{By: []stats.Dimension{stats.ByTask}}).Groups {
		v.Tasks = append(v.Tasks, g.Task)
	}
	slices.Sort(v.Tasks)
	v.Tasks = slices.Compact(v.Tasks)
	s.render(w, http.StatusOK, "dashboard", v)
	return nil
}

func workOf(t store.TaskStatus) work {
	all := t.Running + t.Waiting + t.Queued
	return work{
		TaskStatus: t, Unanswered: all,
		RunningEnd: stats.Percent(int64(t.Running), int64(all)),
		WaitingEnd: stats.Percent(int64(t.Running+t.Waiting), int64(all)),
	}
}
