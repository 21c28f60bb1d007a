package telemetry

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

type instantModel struct{}

func (instantModel) Profile() repair.Profile { return repair.Profile{Name: "m"} }
func (instantModel) Complete(context.Context, *repair.Request) (repair.Reply, error) {
	return repair.Reply{}, nil
}

// BenchmarkJob is all that telemetry adds to a job of one call.
func BenchmarkJob(b *testing.B) {
	run := func(observer consumer.Observer, model repair.Model) func(*testing.B) {
		o := &wire.Outcome{Task: "a", Outcome: repair.Outcome{
			Status: repair.FirstTry, Attempts: 1, Usage: budget.Usage{InputTokens: 100, OutputTokens: 10, USD: new(budget.Dollar)},
		}}
		header, req, queued := nats.Header{"traceparent": {traceparent}}, &repair.Request{}, time.Now()
		return func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				ctx, _ := observer.Begin(b.Context(), "a", header)
				_, _ = model.Complete(ctx, req)
				observer.End(ctx, o, queued)
			}
		}
	}
	m := NewMetrics("test")
	b.Run("metrics", run(m, m.Wrap(instantModel{})))

	sink := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer sink.Close()
	b.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", sink.URL)
	b.Setenv("OTEL_BSP_MAX_QUEUE_SIZE", "100000")
	traces := StartTraces("test", func(err error) { b.Log(err) })
	defer traces.Close(b.Context())
	b.Run("metrics and traces", run(traces.Observer(m), m.Wrap(traces.Wrap(instantModel{}))))
}

// BenchmarkScrape has 200 tasks. A survey is the part that asks the broker, which few scrapes wait for.
func BenchmarkScrape(b *testing.B) {
	s, m := natstest.Start(b).Store(), NewMetrics("test")
	for i := range 200 {
		name := fmt.Sprint("task", i)
		_, err := s.Feeds.Consumer(b.Context(), store.Feed{Task: name}, time.Minute)
		must(b, err)
		m.AddTask(name)
	}
	m.WatchQueue(s)
	b.Run("scrape", func(b *testing.B) {
		for b.Loop() {
			m.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/metrics", nil))
		}
	})
	b.Run("survey", func(b *testing.B) {
		for b.Loop() {
			_, err := (&queue{store: s, metrics: m}).read(b.Context())
			must(b, err)
		}
	})
}
