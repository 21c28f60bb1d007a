package openai_test

import (
	"strings"
	"testing"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/repairtest"
)

func words(n int) *repair.Request { return request(citySchema, strings.Repeat("word ", n)) }

func TestASilentCutIsNoReply(t *testing.T) {
	tests := []struct {
		name                 string
		words                int
		context, read, wrote int64
		cut                  bool
	}{
		{"fits", 3000, 0, 3100, 50, false},
		{"cut to the default context", 4200, 0, 4096, 1, true},
		{"cut to half of it", 4200, 0, 2050, 50, true},
		{"cut to an odd size", 9000, 0, 3000, 50, true},
		{"pushed out by the reply", 3900, 0, 4000, 200, true},
		{"a context that is evidently larger", 5000, 0, 5100, 50, false},
		{"cut to a larger one", 8300, 0, 8191, 1, true},
		{"a context known to be larger", 4000, 32768, 4096, 500, false},
		{"cut to a known context", 3100, 3000, 3000, 50, true},
		{"short, without usage", 100, 0, -1, -1, false},
		{"long, without usage", 5000, 0, -1, -1, true},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			script := repairtest.Script(turn{Text: "{}", Input: tt.read, Output: tt.wrote})
			m := serve(t, openai.Config{Dialect: "ollama", ContextTokens: tt.context}, script)
			if !tt.cut {
				mustReply(t, m, words(tt.words))
				return
			}
			f := mustFail(t, m, words(tt.words))
			if wantFailure(t, f, repair.TooLarge, "input_cut", false); f.Usage.InputTokens != max(tt.read, 0) {
				t.Errorf("usage %+v is not what was billed", f.Usage)
			}
		})
	}
}

func TestALongPromptProvesALargerContext(t *testing.T) {
	script := repairtest.Script(turn{Text: "{}", Input: 9000, Output: 9}, turn{Text: "{}", Input: 4000, Output: 500}, turn{Text: "{}", Input: 4096, Output: 9})
	m := serve(t, openai.Config{Dialect: "ollama"}, script)
	mustReply(t, m, words(8900))
	mustReply(t, m, words(3900))
	wantFailure(t, mustFail(t, m, words(4200)), repair.TooLarge, "input_cut", false) // the server may have been restarted
}

func TestTheResponseThatRevealsOllamaIsChecked(t *testing.T) {
	script := repairtest.Script(raw(200,
		`{"system_fingerprint":"fp_ollama","choices":[{"message":{"content":"{}"}}],"usage":{"prompt_tokens":4096}}`))
	wantFailure(t, mustFail(t, serve(t, openai.Config{}, script), words(9000)), repair.TooLarge, "input_cut", false)
}

func TestALongRepairLeavesOllamaNoTurnToDrop(t *testing.T) {
	script, req := repairtest.Script(valid), words(1000)
	req.Messages = append(req.Messages, repair.Message{Role: repair.Assistant, Text: "bad"}, repair.Message{Role: repair.User, Text: "mend it"})
	mustReply(t, serve(t, openai.Config{Dialect: "ollama"}, script), req)
	got := script.Calls()[0].Messages
	if len(got) != 2 || !strings.Contains(got[1].Text, req.Messages[1].Text) || !strings.HasSuffix(got[1].Text, "bad\n\n[user]\nmend it") {
		t.Errorf("sent %.60q", got)
	}
}

func TestAPromptAboveAKnownContextIsNotSent(t *testing.T) {
	script := repairtest.Script(valid)
	f := mustFail(t, serve(t, openai.Config{ContextTokens: 1000}, script), words(2000))
	if wantFailure(t, f, repair.TooLarge, "context_length", false); len(script.Calls()) > 0 || f.FitOutput >= 0 {
		t.Errorf("got %d calls and a fit of %d", len(script.Calls()), f.FitOutput)
	}
}
