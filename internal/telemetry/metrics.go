// Package telemetry shows a worker's work as Prometheus metrics and
// OpenTelemetry traces. Neither ever holds a document, a reply or a provider's
// error text, and every label's values come from the config or a fixed set.
package telemetry

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

var (
	statuses = []repair.Status{repair.FirstTry, repair.Rescued, repair.Repaired, repair.Fallback, wire.StatusApproved}

	confidenceBuckets = []float64{0, 0.1, 0.25, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99}

	// A job may wait a day in the queue, while a call ends within minutes.
	jobBuckets  = []float64{0.1, 0.5, 1, 2.5, 5, 15, 60, 300, 1800, 7200, 86400}
	callBuckets = []float64{0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120, 300}
)

// Metrics counts one worker's jobs and calls. It is a consumer.Observer, and
// an [http.Handler] for scrapes. It is safe for concurrent use.
type Metrics struct {
	http.Handler
	registry *prometheus.Registry

	jobs, fallbacks, attempts, tokens, cost, repairCost, calls *prometheus.CounterVec
	escalations, votes                                         *prometheus.CounterVec
	jobSeconds, callSeconds, confidence                        *prometheus.HistogramVec
	inFlight                                                   *prometheus.GaugeVec
	reloadFailed                                               prometheus.Gauge

	// tasks maps a name to its *taskSeries.
	tasks sync.Map
}

// taskSeries spares each job the hashing of labels.
type taskSeries struct {
	jobs                               map[repair.Status]prometheus.Counter
	attempts, cost, repairCost         prometheus.Counter
	input, output, cached, unconfirmed prometheus.Counter
	seconds                            prometheus.Observer
}

// NewMetrics returns metrics in a registry of their own, for a release of emend.
func NewMetrics(version string) *Metrics {
	r := prometheus.NewRegistry()
	r.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	in := promauto.With(r)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return in.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return in.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		return in.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}
	gauge("emend_build_info", "Always 1.", "version").WithLabelValues(version).Set(1)
	return &Metrics{
		Handler:  promhttp.HandlerFor(r, promhttp.HandlerOpts{MaxRequestsInFlight: 8}),
		registry: r,

		jobs:      counter("emend_jobs_total", "Outcomes that this worker stored.", "task", "status"),
		fallbacks: counter("emend_fallbacks_total", "Outcomes sent to review, by reason.", "task", "reason"),
		attempts:  counter("emend_attempts_total", "Model replies judged, for stored outcomes.", "task"),
		tokens: counter("emend_tokens_total",
			"Tokens of stored outcomes. Cached tokens are a part of input.", "task", "kind"),
		cost: counter("emend_cost_usd_total",
			"Cost of stored outcomes, where the price is known.", "task"),
		repairCost: counter("emend_repair_cost_usd_total",
			"The part of the cost that went on attempts after the first.", "task"),
		jobSeconds: histogram("emend_job_duration_seconds",
			"Time from enqueueing to the outcome.", jobBuckets, "task"),

		confidence: histogram("emend_confidence", "Scores of stored outcomes.", confidenceBuckets, "task"),
		escalations: counter("emend_escalations_total",
			"Scored outcomes whose job went to another model because it was unsure.", "task"),
		votes: counter("emend_votes_total", "Further readings that scored outcomes were compared with.", "task"),

		calls: counter("emend_calls_total", "Model calls by result; rate_limited counts 429s.", "model", "result"),
		callSeconds: histogram("emend_call_duration_seconds",
			"Time of the model calls that were answered.", callBuckets, "model"),
		inFlight: gauge("emend_calls_in_flight", "Model calls that await their answer.", "model"),

		reloadFailed: gauge("emend_reload_failed",
			"1 if the last reload left the old tasks in force.").WithLabelValues(),
	}
}

// AddTask starts a task's series at zero, so that a rate sees its first job too.
func (m *Metrics) AddTask(name string) { m.task(name) }

// Reloaded records how a reload ended.
func (m *Metrics) Reloaded(err error) { m.reloadFailed.Set(oneIf(err != nil)) }

func (m *Metrics) task(name string) *taskSeries {
	if s, ok := m.tasks.Load(name); ok {
		return s.(*taskSeries)
	}
	s := &taskSeries{
		jobs:     map[repair.Status]prometheus.Counter{},
		attempts: m.attempts.WithLabelValues(name), seconds: m.jobSeconds.WithLabelValues(name),
		cost: m.cost.WithLabelValues(name), repairCost: m.repairCost.WithLabelValues(name),
		input: m.tokens.WithLabelValues(name, "input"), output: m.tokens.WithLabelValues(name, "output"),
		cached: m.tokens.WithLabelValues(name, "cached"), unconfirmed: m.tokens.WithLabelValues(name, "unconfirmed"),
	}
	for _, status := range statuses {
		s.jobs[status] = m.jobs.WithLabelValues(name, string(status))
	}
	for _, reason := range wire.Reasons() {
		m.fallbacks.WithLabelValues(name, string(reason))
	}
	m.tasks.Store(name, s)
	return s
}

// Begin does nothing: a job is counted at its end.
func (m *Metrics) Begin(ctx context.Context, _ string, _ nats.Header) (context.Context, nats.Header) {
	return ctx, nil
}

// End counts an outcome. One that only repeats a value after a recheck is no new answer.
func (m *Metrics) End(_ context.Context, o *wire.Outcome, queued time.Time) {
	if o == nil || o.Rechecked && o.Status != repair.Fallback {
		return
	}
	s := m.task(o.Task)
	s.jobs[o.Status].Inc()
	if o.Status == repair.Fallback {
		m.fallbacks.WithLabelValues(o.Task, string(o.Reason)).Inc()
	}
	add(s.attempts, float64(o.Attempts))
	add(s.input, float64(o.Usage.InputTokens))
	add(s.output, float64(o.Usage.OutputTokens))
	add(s.cached, float64(o.Usage.CachedTokens))
	add(s.unconfirmed, float64(o.Usage.UnconfirmedTokens))
	add(s.cost, o.Usage.Cost().Float())
	for i := 1; i < len(o.History); i++ {
		before := o.History[i-1]
		if before.Confidence == nil && before.Part == o.History[i].Part { // or else an escalation or a part begins
			add(s.repairCost, o.History[i].Usage.Cost().Float())
		}
	}
	if o.Confidence != nil {
		m.confidence.WithLabelValues(o.Task).Observe(*o.Confidence)
		m.escalations.WithLabelValues(o.Task).Add(oneIf(o.Escalated))
		m.votes.WithLabelValues(o.Task).Add(float64(len(o.Votes)))
	}
	s.seconds.Observe(age(queued))
}

// add skips what is not positive, since a counter panics on less.
func add(c prometheus.Counter, n float64) {
	if n > 0 {
		c.Add(n)
	}
}

// age is the seconds since a time on the broker's clock, which may be ahead of ours.
func age(t time.Time) float64 { return max(time.Since(t).Seconds(), 0) }

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
