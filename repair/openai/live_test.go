package openai_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/emend/emend/repair/openai"
)

func liveConfig(t *testing.T) openai.Config {
	cfg := openai.Config{BaseURL: os.Getenv("EMEND_LIVE_URL"), Model: os.Getenv("EMEND_LIVE_MODEL"), APIKey: os.Getenv("EMEND_LIVE_KEY")}
	if cfg.BaseURL == "" || cfg.Model == "" {
		t.Skip("set EMEND_LIVE_URL and EMEND_LIVE_MODEL, and EMEND_LIVE_KEY if the server needs one")
	}
	cfg.ContextTokens = 4096 // which Ollama needs, and these short calls fit
	return cfg
}

// A decoder that knew of the bound would stop the number after its third digit.
func TestLiveBoundsBendNoValue(t *testing.T) {
	const schema = `{"type":"object","properties":{"quantity":{"type":"integer","maximum":999}},"required":["quantity"]}`
	cfg := liveConfig(t)
	cfg.Mode = openai.Schema
	m, req := build(t, cfg), request(schema, "Order: please send 12500 bolts.")
	req.MaxOutput = max(m.Profile().OutputCap, 64)
	reply := mustReply(t, m, req)
	var value struct{ Quantity int }
	if err := json.Unmarshal([]byte(reply.Text), &value); err != nil || value.Quantity != 12500 {
		t.Errorf("got %q, want 12500", reply.Text)
	}
}

// TestLiveServer makes three short calls to the server at EMEND_LIVE_URL.
func TestLiveServer(t *testing.T) {
	m, req := build(t, liveConfig(t)), cityRequest()
	req.MaxOutput = max(m.Profile().OutputCap, 64)

	// The first response tells the model what server this is.
	mustReply(t, m, req)
	reply := mustReply(t, m, req)
	t.Logf("%+v", reply)
	var value struct{ City string }
	if err := json.Unmarshal([]byte(reply.Text), &value); err != nil || value.City == "" || reply.Cut {
		t.Errorf("got %q, cut %t; want a city", reply.Text, reply.Cut)
	}
	p := m.Profile()
	worst := req.Bound() + p.Framing
	if p.SchemaTwice {
		worst += int64(len(req.Format.Schema))
	}
	if in := reply.Usage.InputTokens; in == 0 || in > worst {
		t.Errorf("the input counted as %d tokens; want 1 to %d", in, worst)
	}

	req.MaxOutput = 3
	if reply = mustReply(t, m, req); !reply.Cut || reply.Usage.OutputTokens > req.MaxOutput {
		t.Errorf("the cap did not bind: %+v", reply)
	}
}
