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
	Filter       filter
	Task, Period string

	// Tasks are all that can be picked, and Work the state of those that are.
	Tasks []string
	Work  []work

	Lead  figures
	Trend []stretch

	// OpenAt has, for each of the report's paths, the number of items that its link opens.
	OpenAt []int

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
	status, err := s.live.work()
	if err != nil {
		return err
	}
	v := dashboardView{
		frame: s.frame(r, "Dashboard", "dashboard"), Report: numbers.Report(q),
		Filter: filterOf(r.URL.Query()), Task: q.Task, Period: period, Tasks: s.taskNames(q.Task),
	}
	v.Live = r.URL.RequestURI()
	if v.CaughtUp {
		v.Refresh *= 3
	}
	v.Lead = figuresOf(v.Report)
	v.Trend = trend(numbers, q, v.Report)
	v.Outcomes = outcomesChart(v.Report)
	v.Spend = spendChart(v.Report)
	x := s.live.soFar()
	for _, t := range status {
		if q.Task == "" || q.Task == t.Task {
			t.Review = uint64(x.Count(review.Filter{Task: t.Task}))
			v.Work = append(v.Work, workOf(t))
		}
	}
	for _, p := range v.Paths {
		v.OpenAt = append(v.OpenAt, x.Count(review.Filter{Task: p.Task, Path: review.Place(p.Path)}))
	}
	s.render(w, http.StatusOK, "dashboard", v)
	return nil
}

// taskNames lists the tasks that have workers, jobs or outcomes, and the one that is chosen.
func (s *server) taskNames(chosen string) []string {
	names := []string{chosen}
	status, _ := s.live.work() // the frame tells of its error
	for _, t := range status {
		names = append(names, t.Task)
	}
	for _, g := range s.live.stats().Report(stats.Query{By: []stats.Dimension{stats.ByTask}}).Groups {
		names = append(names, g.Task)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

func workOf(t store.TaskStatus) work {
	all := t.Running + t.Waiting + t.Queued
	return work{
		TaskStatus: t, Unanswered: all,
		RunningEnd: stats.Percent(int64(t.Running), int64(all)),
		WaitingEnd: stats.Percent(int64(t.Running+t.Waiting), int64(all)),
	}
}
