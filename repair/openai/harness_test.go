package openai_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/repairtest"
)

type turn = repairtest.Turn

const citySchema = `{"type":"object","properties":{"city":{"type":"string"}},"required":["city"]}`

var valid = turn{Text: `{"city":"Oslo"}`}

// serve returns a model that calls handler over HTTP. A BaseURL in cfg is a suffix of the server's URL.
func serve(t testing.TB, cfg openai.Config, handler http.Handler) *openai.Model {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	cfg.BaseURL = server.URL + cmp.Or(cfg.BaseURL, "/v1")
	return build(t, cfg)
}

func build(t testing.TB, cfg openai.Config) *openai.Model {
	t.Helper()
	cfg.Model = cmp.Or(cfg.Model, "small")
	m, err := openai.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Close)
	return m
}

func request(schema, input string) *repair.Request {
	shown := "Reply with JSON of this schema: " + schema
	return &repair.Request{
		Messages:  []repair.Message{{Role: repair.System, Text: "Extract.\n" + shown}, {Role: repair.User, Text: input}},
		Format:    &repair.Format{Name: "place", Schema: json.RawMessage(schema)},
		MaxOutput: 4096,
	}
}

func cityRequest() *repair.Request { return request(citySchema, "I live in Oslo.") }

// probe is a call with no document, as is sent to see whether a provider is up.
func probe() *repair.Request {
	return &repair.Request{
		Messages:  []repair.Message{{Role: repair.System, Text: "Be brief."}, {Role: repair.User, Text: "Say OK."}},
		MaxOutput: 16,
	}
}

func mustReply(t testing.TB, m *openai.Model, req *repair.Request) repair.Reply {
	t.Helper()
	reply, err := m.Complete(t.Context(), req)
	if err != nil {
		t.Fatalf("Complete: %v", err)
	}
	return reply
}

func mustFail(t testing.TB, m *openai.Model, req *repair.Request) *repair.CallError {
	t.Helper()
	reply, err := m.Complete(t.Context(), req)
	fail, ok := errors.AsType[*repair.CallError](err)
	if !ok {
		t.Fatalf("Complete = %.80q, %v; want a CallError", reply.Text, err)
	}
	return fail
}

func complaint(status int, message string) turn {
	body, _ := json.Marshal(map[string]any{"error": map[string]any{"message": message}})
	return turn{Status: status, Body: string(body)}
}

func header(pairs ...string) http.Header {
	h := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		h.Set(pairs[i], pairs[i+1])
	}
	return h
}

// sent is a request's body as a provider reads it.
type sent struct {
	MaxTokens           int64 `json:"max_tokens"`
	MaxCompletionTokens int64 `json:"max_completion_tokens"`
	ResponseFormat      struct {
		Type       string
		JSONSchema struct{ Schema json.RawMessage } `json:"json_schema"`
	} `json:"response_format"`
	Tools []json.RawMessage
}

func parseSent(t testing.TB, c repairtest.Call) sent {
	t.Helper()
	var s sent
	if err := json.Unmarshal(c.Body, &s); err != nil {
		t.Fatal(err)
	}
	return s
}

// summary names the mode, the cap's fields and the temperature of a call.
func summary(t testing.TB, c repairtest.Call) string {
	t.Helper()
	s := parseSent(t, c)
	out := cmp.Or(s.ResponseFormat.Type, "none")
	for _, part := range []struct {
		name string
		used bool
	}{
		{"+tool", len(s.Tools) > 0}, {" mt", s.MaxTokens > 0}, {" mct", s.MaxCompletionTokens > 0},
		{" temp", c.Temperature != nil}, {" nosystem", c.Messages[0].Role != repair.System},
	} {
		if part.used {
			out += part.name
		}
	}
	return out
}
