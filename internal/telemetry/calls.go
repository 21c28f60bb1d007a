package telemetry

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
)

// The results of a call that are no [repair.Fault].
const (
	resultOK        = "ok"
	resultCancelled = "cancelled"
)

var faultResults = map[repair.Fault]string{
	repair.Limited: "rate_limited", repair.Down: "down", repair.Hung: "hung", repair.Blocked: "blocked",
	repair.TooLarge: "too_large", repair.Refused: "refused", repair.Rejected: "rejected", repair.Busy: "busy",
	repair.NoCapacity: "no_capacity",
}

// resultOf names a failed call's end with one word of a fixed set.
func resultOf(ctx context.Context, err error) string {
	if errors.Is(ctx.Err(), context.Canceled) || errors.Is(err, openai.ErrSendAgain) {
		return resultCancelled
	}
	if e, ok := errors.AsType[*repair.CallError](err); ok && faultResults[e.Fault] != "" {
		return faultResults[e.Fault]
	}
	return faultResults[repair.Hung]
}

// LineEnded counts a call that was made in a batch. It is not timed, since it kept no slot of the worker's.
func (m *Metrics) LineEnded(model string, err error) {
	result := resultOK
	if err != nil {
		result = resultOf(context.Background(), err)
	}
	m.calls.WithLabelValues(model, result).Inc()
}

// Wrap returns an endpoint whose calls are counted.
func (m *Metrics) Wrap(model repair.Model) repair.Model {
	name := prometheus.Labels{"model": model.Profile().Name}
	results := m.calls.MustCurryWith(name)
	results.WithLabelValues(resultCancelled)
	for _, result := range faultResults {
		results.WithLabelValues(result)
	}
	return &countedModel{
		Model: model, results: results, answered: results.WithLabelValues(resultOK),
		seconds: m.callSeconds.With(name), inFlight: m.inFlight.With(name),
	}
}

type countedModel struct {
	repair.Model
	results  *prometheus.CounterVec
	answered prometheus.Counter
	seconds  prometheus.Observer
	inFlight prometheus.Gauge
}

func (c *countedModel) Complete(ctx context.Context, req *repair.Request) (repair.Reply, error) {
	c.inFlight.Inc()
	defer c.inFlight.Dec()
	began := time.Now()
	reply, err := c.Model.Complete(ctx, req)
	if err != nil {
		c.results.WithLabelValues(resultOf(ctx, err)).Inc()
		return reply, err
	}
	c.answered.Inc()
	c.seconds.Observe(time.Since(began).Seconds())
	return reply, nil
}
