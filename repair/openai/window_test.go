package openai_test

import (
	"errors"
	"fmt"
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
		{"fits", 3000, 4096, 3100, 50, false},
		{"cut to the context", 4200, 4096, 4096, 1, true},
		{"cut to half of it", 2000, 4096, 2050, 50, true},
		{"cut to half, with more kept", 2000, 4096, 2060, 50, true},
		{"cut to half of an odd size", 2000, 5001, 2503, 50, true},
		{"half, of a prompt too short to overflow", 500, 4096, 2050, 50, false},
		{"a little above half", 2000, 4096, 2070, 50, false},
		{"a context smaller than was said", 9000, 32768, 3000, 50, true},
		{"pushed out by the reply", 3900, 4096, 4000, 97, true},
		{"a power of two in a larger context", 4000, 32768, 4096, 500, false},
		{"short, without usage", 100, 4096, -1, -1, false},
		{"long, without usage", 4000, 4096, -1, -1, true},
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

func TestTheResponseThatRevealsOllamaIsChecked(t *testing.T) {
	ollama := func(read int) *repairtest.Model {
		return repairtest.Script(raw(200, fmt.Sprintf(
			`{"system_fingerprint":"fp_ollama","choices":[{"message":{"content":"{}"}}],"usage":{"prompt_tokens":%d}}`, read)))
	}
	sized := openai.Config{ContextTokens: 4096}
	wantFailure(t, mustFail(t, serve(t, sized, ollama(2050)), words(2000)), repair.TooLarge, "input_cut", false)

	m, chat := serve(t, sized, ollama(1500)), words(1000)
	chat.Messages = append(chat.Messages, repair.Message{Role: repair.Assistant, Text: "a"}, repair.Message{Role: repair.User, Text: "b"})
	wantFailure(t, mustFail(t, m, chat), repair.Down, "server_error", false)
	mustReply(t, m, chat)

	script := ollama(40)
	m = serve(t, openai.Config{}, script)
	for _, req := range []*repair.Request{cityRequest(), cityRequest(), probe()} {
		wantFailure(t, mustFail(t, m, req), repair.Blocked, "no_context_size", false)
	}
	if n := len(script.Calls()); n != 1 {
		t.Errorf("got %d calls with the context's size unknown, want 1", n)
	}
}

// vLLM refuses a cap that does not fit beside the prompt, and does not say what would.
func vLLM(context, prompt int64) *repairtest.Model {
	return repairtest.Func(func(c repairtest.Call) turn {
		switch {
		case c.MaxOutput > context:
			return complaint(400, fmt.Sprintf("max_tokens=%d cannot be greater than max_model_len=max_total_tokens=%d. "+
				"Please request fewer output tokens.", c.MaxOutput, context))
		case prompt+c.MaxOutput > context:
			return complaint(400, fmt.Sprintf("This model's maximum context length is %d tokens. However, you requested %d "+
				"output tokens and your prompt contains at least %d input tokens, for a total of at least %d tokens.",
				context, c.MaxOutput, context-c.MaxOutput+1, context+1))
		}
		return turn{Text: "{}", Input: prompt}
	})
}

func TestAPromptThatFitsGetsACapThatFits(t *testing.T) {
	for _, context := range []int64{2048, 4096, 6000} {
		for _, room := range []int64{-50, 40, 300, 1900} {
			prompt := context - room
			script, req := vLLM(context, prompt), words(int(prompt))
			m := serve(t, openai.Config{Dialect: "vllm"}, script)
			_, err := m.Complete(t.Context(), req)
			for err != nil {
				f, _ := errors.AsType[*repair.CallError](err)
				if f.Fault != repair.TooLarge || f.FitOutput == 0 || f.FitOutput >= req.MaxOutput {
					t.Fatalf("a cap of %d gave %+v", req.MaxOutput, *f)
				}
				if f.FitOutput < 0 {
					break
				}
				req.MaxOutput = f.FitOutput
				_, err = m.Complete(t.Context(), req)
			}
			if fits := room > 0; (err == nil) != fits || fits && req.MaxOutput < room/2 || len(script.Calls()) > 8 {
				t.Errorf("room for %d of %d: got a cap of %d in %d calls, %v", room, context, req.MaxOutput, len(script.Calls()), err)
			}
		}
	}
}

func TestAKnownContextLowersTheCap(t *testing.T) {
	for _, prompt := range []int64{100, 1500, 3000} {
		script := vLLM(4096, prompt)
		mustReply(t, serve(t, openai.Config{ContextTokens: 4096}, script), words(int(prompt)))
		if got := script.Calls()[0].MaxOutput; got < (4096-prompt)/2 {
			t.Errorf("a prompt of %d got a cap of only %d", prompt, got)
		}
	}
}

func TestALongRepairLeavesOllamaNoTurnToDrop(t *testing.T) {
	script, req := repairtest.Script(turn{Text: "{}", Input: 1100}), words(1000)
	req.Messages = append(req.Messages, repair.Message{Role: repair.Assistant, Text: "bad"}, repair.Message{Role: repair.User, Text: "mend it"})
	mustReply(t, serve(t, openai.Config{Dialect: "ollama", ContextTokens: 4096}, script), req)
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
