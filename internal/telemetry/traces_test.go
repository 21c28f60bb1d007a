package telemetry

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	otlp "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

const (
	producerTrace = "4bf92f3577b34da6a3ce929d0e0e4736"
	producerSpan  = "00f067aa0ba902b7"
	traceparent   = "00-" + producerTrace + "-" + producerSpan + "-01"
)

// startCollector is an OTLP receiver. Its function closes the traces, and returns all that came.
func startCollector(t *testing.T) (*Traces, func() []*tracepb.Span) {
	var mu sync.Mutex
	var spans []*tracepb.Span
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var export otlp.ExportTraceServiceRequest
		if err := proto.Unmarshal(body, &export); err != nil || r.URL.Path != "/v1/traces" || bytes.Contains(body, []byte(secret)) {
			t.Errorf("%s got %v: %v", r.URL.Path, &export, err)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, service := range export.ResourceSpans {
			if !strings.Contains(service.Resource.String(), `"tagger"`) {
				t.Errorf("OTEL_SERVICE_NAME is not in %v", service.Resource)
			}
			spans = append(spans, service.ScopeSpans[0].Spans...)
		}
	}))
	t.Cleanup(server.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
	t.Setenv("OTEL_SERVICE_NAME", "tagger")
	traces := StartTraces("test", func(err error) { t.Error(err) })
	return traces, func() []*tracepb.Span {
		traces.Close(t.Context())
		mu.Lock()
		defer mu.Unlock()
		return spans
	}
}

func wantSpan(t *testing.T, span *tracepb.Span, name, parent string, want map[string]string) {
	t.Helper()
	if got := fmt.Sprintf("%s in %x under %x", span.Name, span.TraceId, span.ParentSpanId); got != name+" in "+producerTrace+" under "+parent {
		t.Errorf("got %s; want %s under %s", got, name, parent)
	}
	got := map[string]string{}
	for _, a := range span.Attributes {
		if got[a.Key] = a.Value.GetStringValue(); got[a.Key] == "" {
			got[a.Key] = fmt.Sprint(a.Value.GetIntValue())
		}
	}
	for key, value := range want {
		if got[key] != value {
			t.Errorf("%s: %s = %q, want %q", name, key, got[key], value)
		}
	}
}

func TestATraceRunsFromProducerToOutcome(t *testing.T) {
	traces, collected := startCollector(t)
	r := startRig(t, NewMetrics("test"), traces, limited, wrong)
	header := r.answer(secret, nats.Header{"Traceparent": {traceparent}, "TRACESTATE": {"shop=1"}})
	r.stop()
	spans := collected()
	if len(spans) != 4 {
		t.Fatalf("got %d spans, want three calls and the job", len(spans))
	}
	job := hex.EncodeToString(spans[3].SpanId)
	wantSpan(t, spans[0], "chat small-1", job, map[string]string{"error.type": "rate_limit", "http.response.status_code": "429"})
	wantSpan(t, spans[1], "chat small-1", job, map[string]string{
		"gen_ai.operation.name": "chat", "gen_ai.request.model": "small-1", "emend.model": "fast", "server.address": "127.0.0.1",
		"gen_ai.usage.input_tokens": "100", "gen_ai.usage.output_tokens": "10", "error.type": "",
	})
	wantSpan(t, spans[3], "process mood", producerSpan, map[string]string{"emend.status": "fallback", "emend.attempts": "2", "error.type": "attempts"})
	if header.Get("traceparent") != "00-"+producerTrace+"-"+job+"-01" || header.Get("tracestate") != "shop=1" {
		t.Errorf("the outcome has the headers %v", header)
	}
}

func TestOddTraceHeaders(t *testing.T) {
	traces, collected := startCollector(t)
	r := startRig(t, NewMetrics("test"), traces, right)
	long := strings.Repeat("v", 250)
	for name, tt := range map[string]struct {
		header    nats.Header
		continued bool
	}{
		"none":       {nil, false},
		"garbage":    {nats.Header{"traceparent": {"garbage"}}, false},
		"unsampled":  {nats.Header{"traceparent": {strings.TrimSuffix(traceparent, "1") + "0"}}, true},
		"long state": {nats.Header{"traceparent": {traceparent}, "tracestate": {"a=" + long + ",b=" + long + ",c=" + long}}, true},
	} {
		out := r.answer(name, tt.header)
		if got := out.Get("traceparent"); len(got) != len(traceparent) || strings.Contains(got, producerTrace) != tt.continued || out.Get("tracestate") != "" {
			t.Errorf("%s: the outcome has the headers %v", name, out)
		}
	}
	r.stop()
	if n := len(collected()); n != 6 {
		t.Errorf("got %d spans, want two for each job that is sampled", n)
	}
}

func TestTracesAreOffUntilConfigured(t *testing.T) {
	const endpoint = "EXPORTER_OTLP_ENDPOINT=http://127.0.0.1 "
	for variables, want := range map[string]string{
		"":                                       "off",
		"SERVICE_NAME=a":                         "off",
		endpoint:                                 "on",
		"EXPORTER_OTLP_TRACES_ENDPOINT=x":        "on",
		"TRACES_EXPORTER=otlp":                   "on",
		endpoint + "SDK_DISABLED=TRUE":           "off",
		endpoint + "TRACES_EXPORTER=none":        "off",
		endpoint + "TRACES_EXPORTER=zipkin":      "refused",
		endpoint + "EXPORTER_OTLP_PROTOCOL=grpc": "refused",
		endpoint + "EXPORTER_OTLP_PROTOCOL=grpc EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf": "on",
	} {
		t.Run(variables, func(t *testing.T) {
			for variable := range strings.FieldsSeq(variables) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv("OTEL_"+name, value)
			}
			if on, err := wanted(); on != (want == "on") || (err != nil) != (want == "refused") {
				t.Errorf("got %t, %v; want %s", on, err, want)
			}
		})
	}
}
