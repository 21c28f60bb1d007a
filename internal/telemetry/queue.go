package telemetry

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/singleflight"

	"github.com/emend/emend/internal/store"
)

// unknownTask stands for all tasks that no worker runs, whose names anyone may have made up. It is no valid name.
const unknownTask = "(unknown)"

const (
	// scrapeWait is the longest that a scrape waits for the broker, and surveyTimeout that a survey does.
	scrapeWait    = time.Second
	surveyTimeout = 30 * time.Second

	// A survey is kept for keepFactor times as long as it took, so that scrapes
	// keep the broker busy for a bounded share of the time, however many tasks there are.
	keepFactor = 20
	maxKeep    = time.Minute
)

var (
	connectedDesc = prometheus.NewDesc("emend_nats_connected",
		"1 while this worker is connected to NATS.", nil, nil)
	surveyedDesc = prometheus.NewDesc("emend_queue_read",
		"1 if the backlog and review gauges could be read.", nil, nil)
	backlogDesc = prometheus.NewDesc("emend_backlog_jobs",
		"Unanswered jobs of the whole fleet.", []string{"task", "state"}, nil)
	reviewDesc = prometheus.NewDesc("emend_review_items",
		"Items in the review queue.", []string{"task"}, nil)
	reviewAgeDesc = prometheus.NewDesc("emend_review_oldest_age_seconds",
		"Age of the oldest review item, or 0.", []string{"task"}, nil)
)

// depth is what the broker holds of one task.
type depth struct {
	queued, running, waiting, review uint64
	oldest                           time.Time
}

// survey is one reading of the broker. Its tasks are nil if that failed.
type survey struct {
	tasks   map[string]*depth
	expires time.Time
}

// queue reads the fleet's gauges only when they are scraped, and one survey at a time.
type queue struct {
	store   *store.Store
	metrics *Metrics
	flight  singleflight.Group
	last    atomic.Pointer[survey]
}

// WatchQueue has scrapes report the backlog and the review queue of s.
func (m *Metrics) WatchQueue(s *store.Store) {
	q := &queue{store: s, metrics: m}
	q.last.Store(&survey{})
	m.registry.MustRegister(collector(q.collect))
}

func (q *queue) collect(out chan<- prometheus.Metric) {
	var tasks map[string]*depth
	connected := q.store.Conn().IsConnected()
	if connected {
		tasks = q.recent().tasks
	}
	out <- sample(connectedDesc, oneIf(connected))
	out <- sample(surveyedDesc, oneIf(tasks != nil))
	for task, d := range tasks {
		out <- sample(backlogDesc, float64(d.queued), task, "queued")
		out <- sample(backlogDesc, float64(d.running), task, "running")
		out <- sample(backlogDesc, float64(d.waiting), task, "waiting")
		out <- sample(reviewDesc, float64(d.review), task)
		var seconds float64
		if !d.oldest.IsZero() {
			seconds = age(d.oldest)
		}
		out <- sample(reviewAgeDesc, seconds, task)
	}
}

// recent returns a fresh survey if the broker is quick, and otherwise the one before.
func (q *queue) recent() *survey {
	if time.Now().After(q.last.Load().expires) {
		select {
		case <-q.flight.DoChan("", q.refresh):
		case <-time.After(scrapeWait):
		}
	}
	return q.last.Load()
}

func (q *queue) refresh() (any, error) {
	ctx, cancel := context.WithTimeout(context.Background(), surveyTimeout)
	defer cancel()
	began := time.Now()
	tasks, err := q.read(ctx)
	keep := min(keepFactor*time.Since(began), maxKeep)
	if err != nil {
		keep = min(keep, scrapeWait)
	}
	q.last.Store(&survey{tasks: tasks, expires: time.Now().Add(keep)})
	return nil, err
}

func (q *queue) read(ctx context.Context) (map[string]*depth, error) {
	all, err := q.store.Fleet.Status(ctx)
	if err != nil {
		return nil, err
	}
	tasks := map[string]*depth{unknownTask: {}}
	for task := range q.metrics.tasks.Range {
		tasks[task.(string)] = &depth{}
	}
	for _, t := range all {
		d := tasks[t.Task]
		if d == nil && t.Workers == 0 {
			d = tasks[unknownTask]
		} else if d == nil {
			d = &depth{}
			tasks[t.Task] = d
		}
		d.queued += t.Queued
		d.running += t.Running
		d.waiting += t.Waiting
		d.review += t.Review
		if t.Review == 0 {
			continue
		}
		oldest, err := q.store.Outcomes.OldestReview(ctx, t.Task)
		if err != nil {
			return nil, err
		}
		if oldest.IsZero() { // it has just been decided
			continue
		}
		if d.oldest.IsZero() || oldest.Before(d.oldest) {
			d.oldest = oldest
		}
	}
	return tasks, nil
}
