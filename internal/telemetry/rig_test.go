package telemetry

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/pace"
	"github.com/emend/emend/repair/repairtest"
	"github.com/emend/emend/repair/task"
)

// secret is in every document, wrong reply and provider's error of these tests.
const secret = "confidential"

var (
	right   = repairtest.Turn{Text: "good", Input: 100, Output: 10}
	wrong   = repairtest.Turn{Text: secret, Input: 100, Output: 10}
	limited = repairtest.Turn{Status: 429, Header: http.Header{"Retry-After-Ms": {"10"}}, Body: `{"error":{"message":"slow down, ` + secret + `"}}`}
)

// rig is a real worker with the task "mood", whose model is scripted behind HTTP.
type rig struct {
	t     *testing.T
	store *store.Store

	// stop returns when every job has been observed to its end.
	stop func()
}

// startRig watches the worker with metrics, and with traces unless they are nil.
func startRig(t *testing.T, metrics *Metrics, traces *Traces, turns ...repairtest.Turn) *rig {
	return startRigAt(t, budget.Standard, metrics, traces, turns...)
}

func startRigAt(t *testing.T, tier budget.Tier, metrics *Metrics, traces *Traces, turns ...repairtest.Turn) *rig {
	provider := httptest.NewServer(repairtest.NewBatches(repairtest.Script(turns...)))
	t.Cleanup(provider.Close)
	soon := budget.Duration(20 * time.Millisecond)
	client, err := openai.New(openai.Config{
		Name: "fast", Model: "small-1", BaseURL: provider.URL, Price: &budget.Price{Input: 1000 * budget.Dollar},
		Tier: tier, Batch: openai.BatchConfig{Gather: soon, Poll: soon},
	})
	must(t, err)
	cfg, model := consumer.Config{Observer: metrics}, repair.Model(client)
	if traces != nil {
		cfg.Observer, model = traces.Observer(metrics), traces.Wrap(model)
	}
	worker := consumer.New(cfg)
	model = worker.Fleet().Model(pace.Endpoint{
		Model: metrics.Wrap(model), Key: "fast", Batches: client.Batches(), UsesBatches: tier == budget.Batch,
	})
	env := task.Env{Model: func(string) (repair.Model, error) { return model, nil }}
	mood, err := task.Parse("mood.yaml", []byte("{name: mood, labels: [good, bad], reuse: false, budget: {attempts: 2}}"), env)
	must(t, err)
	must(t, worker.SetTasks(env, mood))

	broker := natstest.Start(t)
	r := &rig{t: t, store: broker.Store()}
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := worker.Run(ctx, r.store.Conn()); err != nil {
			t.Error(err)
		}
	}()
	r.stop = func() { cancel(); <-ended }
	t.Cleanup(r.stop)
	<-worker.Ready()
	metrics.AddTask("mood")
	metrics.WatchHolds(worker.Holds)
	metrics.WatchQueue(r.store)
	return r
}

// answer runs a job, and returns the headers of its outcome.
func (r *rig) answer(id string, header nats.Header) (out nats.Header) {
	r.t.Helper()
	ctx := r.t.Context()
	_, err := natstest.JetStream(r.store).PublishMsg(ctx, &nats.Msg{Subject: "emend.jobs.mood", Header: header, Data: fmt.Appendf(nil, `{"id":%q,"input":%q}`, id, secret)})
	must(r.t, err)
	stream, err := natstest.JetStream(r.store).Stream(ctx, r.store.Outcomes.Stream())
	must(r.t, err)
	natstest.Eventually(r.t, "an outcome", func() bool {
		m, err := stream.GetLastMsgForSubject(ctx, r.store.Layout.Outcomes(wire.AnyKind, "mood", wire.Key(id)))
		if err == nil {
			out = m.Header
		}
		return err == nil
	})
	return out
}

// scrape returns each series by its name and labels.
func scrape(m *Metrics) map[string]float64 {
	w := httptest.NewRecorder()
	m.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	series := map[string]float64{}
	for line := range strings.Lines(w.Body.String()) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), " "); name != "#" {
			series[name], _ = strconv.ParseFloat(value, 64)
		}
	}
	return series
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
