package telemetry

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
)

// Wrap returns an endpoint whose calls are spans, by OpenTelemetry's GenAI conventions.
func (t *Traces) Wrap(model repair.Model) repair.Model {
	name := model.Profile().Name
	// The provider's name stands for the API that is spoken; the server's address says who speaks it.
	fixed := []attribute.KeyValue{
		attribute.String("gen_ai.operation.name", "chat"),
		attribute.String("gen_ai.provider.name", "openai"),
		attribute.String("emend.model", name),
	}
	if client, ok := model.(*openai.Model); ok {
		endpoint := strings.Fields(client.Endpoint())
		baseURL := endpoint[0]
		name = endpoint[1]
		fixed = append(fixed, serverAttributes(baseURL)...)
	}
	fixed = append(fixed, attribute.String("gen_ai.request.model", name))
	return &tracedModel{Model: model, tracer: t.tracer, name: "chat " + name, fixed: slices.Clip(fixed)}
}

func serverAttributes(baseURL string) []attribute.KeyValue {
	u, err := url.Parse(baseURL)
	if err != nil {
		return nil
	}
	port, err := strconv.Atoi(u.Port())
	if err != nil {
		port = map[string]int{"http": 80, "https": 443}[u.Scheme]
	}
	return []attribute.KeyValue{attribute.String("server.address", u.Hostname()), attribute.Int("server.port", port)}
}

type tracedModel struct {
	repair.Model
	tracer trace.Tracer
	name   string
	fixed  []attribute.KeyValue
}

func (m *tracedModel) Complete(ctx context.Context, req *repair.Request) (repair.Reply, error) {
	ctx, span := m.tracer.Start(ctx, m.name, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(m.fixed...))
	defer span.End()
	reply, err := m.Model.Complete(ctx, req)
	if !span.IsRecording() {
		return reply, err
	}
	output := "text"
	if req.Format != nil {
		output = "json"
	}
	span.SetAttributes(
		attribute.Int64("gen_ai.request.max_tokens", req.MaxOutput),
		attribute.Float64("gen_ai.request.temperature", req.Temperature),
		attribute.String("gen_ai.output.type", output),
	)
	if err != nil {
		failCall(ctx, span, err)
		return reply, err
	}
	finish := "stop"
	if reply.Cut {
		finish = "length"
	}
	span.SetAttributes(
		attribute.StringSlice("gen_ai.response.finish_reasons", []string{finish}),
		attribute.Int64("gen_ai.usage.input_tokens", reply.Usage.InputTokens),
		attribute.Int64("gen_ai.usage.output_tokens", reply.Usage.OutputTokens),
		attribute.Int64("gen_ai.usage.cache_read.input_tokens", reply.Usage.CachedTokens),
	)
	return reply, nil
}

func failCall(ctx context.Context, span trace.Span, err error) {
	e, ok := errors.AsType[*repair.CallError](err)
	if !ok {
		fail(span, resultOf(ctx, err))
		return
	}
	fail(span, e.Cause)
	if e.Status != 0 {
		span.SetAttributes(attribute.Int("http.response.status_code", e.Status))
	}
}
