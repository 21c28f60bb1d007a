package telemetry

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/emend/emend/consumer"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

// flushTime is how long an exit waits for a collector.
const flushTime = 3 * time.Second

// Traces makes a span of each job and of each model call. It is safe for concurrent use.
type Traces struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
	warn     func(error)
}

// StartTraces exports spans as the standard OTEL_* variables say, and returns
// nil if they ask for none. Tracing never stops the work: its troubles go to warn.
func StartTraces(version string, warn func(error)) *Traces {
	on, err := wanted()
	if err != nil {
		warn(err)
	}
	if !on {
		return nil
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(warn))
	ctx := context.Background()
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		warn(err)
		return nil
	}
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "emend")),
		resource.WithAttributes(attribute.String("service.version", version)),
		resource.WithTelemetrySDK(), resource.WithHost(), resource.WithFromEnv())
	if err != nil {
		warn(err) // what could be read is used
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(service))
	tracer := provider.Tracer("emend", trace.WithInstrumentationVersion(version))
	return &Traces{provider: provider, tracer: tracer, warn: warn}
}

// wanted reads the variables that the Go SDK leaves to its user.
func wanted() (bool, error) {
	env := func(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv("OTEL_" + name))) }
	otlp := func(name string) string {
		return cmp.Or(env("EXPORTER_OTLP_TRACES_"+name), env("EXPORTER_OTLP_"+name))
	}
	switch exporter := env("TRACES_EXPORTER"); {
	case env("SDK_DISABLED") == "true", exporter == "none", exporter == "" && otlp("ENDPOINT") == "":
		return false, nil
	case exporter != "" && !strings.Contains(exporter, "otlp"):
		return false, errors.New("traces are off: OTEL_TRACES_EXPORTER must be otlp or none")
	case otlp("PROTOCOL") == "grpc":
		return false, errors.New("traces are off: set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, " +
			"and the collector's HTTP port, usually 4318")
	}
	return true, nil
}

// Close sends the spans that are left.
func (t *Traces) Close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, flushTime)
	defer cancel()
	if err := t.provider.Shutdown(ctx); err != nil {
		t.warn(err)
	}
}

// Observer traces jobs, and tells metrics of them too unless that is nil.
func (t *Traces) Observer(metrics *Metrics) consumer.Observer { return jobSpans{t.tracer, metrics} }

type jobSpans struct {
	tracer  trace.Tracer
	metrics *Metrics
}

var _, _ consumer.LineObserver = jobSpans{}, (*Metrics)(nil)

func (j jobSpans) Begin(ctx context.Context, task string, in nats.Header) (context.Context, nats.Header) {
	var w3c propagation.TraceContext
	ctx = w3c.Extract(ctx, carrier(in))
	ctx, _ = j.tracer.Start(ctx, "process "+task, trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(
		attribute.String("messaging.system", "nats"), attribute.String("messaging.operation.name", "process"),
		attribute.String("messaging.operation.type", "process"), attribute.String("emend.task", task),
	))
	out := nats.Header{}
	w3c.Inject(ctx, carrier(out))
	return ctx, out
}

func (j jobSpans) LineEnded(model string, err error) {
	if j.metrics != nil {
		j.metrics.LineEnded(model, err)
	}
}

func (j jobSpans) End(ctx context.Context, o *wire.Outcome, queued time.Time) {
	if j.metrics != nil {
		j.metrics.End(ctx, o, queued)
	}
	span := trace.SpanFromContext(ctx)
	defer span.End()
	if o == nil || !span.IsRecording() {
		return
	}
	// Tokens stand on the calls' spans alone, where a backend adds them up.
	span.SetAttributes(
		attribute.String("emend.key", o.Key), attribute.String("emend.task_version", o.TaskVersion),
		attribute.String("emend.status", string(o.Status)),
		attribute.Int("emend.attempts", o.Attempts), attribute.Int("emend.rate_limited", o.RateLimited),
	)
	if o.Usage.USD != nil {
		span.SetAttributes(attribute.Float64("emend.cost_usd", o.Usage.USD.Float()))
	}
	if o.Confidence != nil {
		span.SetAttributes(attribute.Float64("emend.confidence", *o.Confidence))
	}
	if o.Status == repair.Fallback {
		span.SetAttributes(attribute.String("emend.reason", string(o.Reason)))
		if o.Reason != repair.ReasonFlagged && o.Reason != repair.ReasonUnsure {
			fail(span, string(o.Reason))
		}
	}
}

// fail marks a span with a word from a fixed set, and never with an error's text.
func fail(span trace.Span, kind string) {
	span.SetAttributes(attribute.String("error.type", kind))
	span.SetStatus(codes.Error, kind)
}

// maxTraceHeader is what W3C Trace Context asks to be passed on. It keeps an outcome's headers within their room.
const maxTraceHeader = 512

// carrier reads names in any case, which NATS keeps as the producer wrote them.
type carrier nats.Header

func (c carrier) Get(key string) string {
	for name, values := range c {
		if strings.EqualFold(name, key) && len(values) > 0 && len(values[0]) <= maxTraceHeader {
			return values[0]
		}
	}
	return ""
}

func (c carrier) Set(key, value string) { c[key] = []string{value} }
func (c carrier) Keys() []string        { return slices.Collect(maps.Keys(c)) }
