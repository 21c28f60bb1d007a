package openai_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/repairtest"
)

func billed(usage string) turn {
	return raw(200, `{"choices":[{"message":{"content":"{}"},"finish_reason":"stop"}],"usage":{`+usage+`}}`)
}

func TestACallThatMayHaveBeenBilledIsUnconfirmed(t *testing.T) {
	tests := []struct {
		turn        turn
		cause       string
		unconfirmed bool
	}{
		{raw(504, "<html>Gateway Time-out</html>"), "server_error", true},
		{raw(524, "A timeout occurred"), "server_error", true},
		{raw(520, ""), "server_error", true},
		{raw(502, ""), "server_error", true},
		{raw(408, "upstream request timeout"), "server_error", true},
		{raw(200, "<html>Oops</html>"), "bad_response", true},
		{raw(200, "\x1f\x8b\x08"), "bad_response", true},
		{raw(200, "null"), "bad_response", true},
		{raw(200, `{"choices":[]}`), "bad_response", true},
		{raw(200, `{"choices":[{}]}`), "bad_response", true},
		{raw(200, `{"error":"boom"}`), "server_error", true},
		{raw(200, `{"choices":[{"message":{"content":"{}"},"finish_reason":"error","error":{"code":502,"message":"x"}}]}`), "server_error", true},
		{raw(200, `{"choices":[{"finish_reason":"content_filter"}]}`), "content_filter", true},
		{raw(200, `{"choices":[],"usage":{"prompt_tokens":9}}`), "bad_response", false},
		{raw(200, `{"error":{"code":429}}`), "rate_limit", false},
		{raw(500, ""), "server_error", false},
		{raw(503, ""), "overloaded", false},
		{raw(522, ""), "server_error", false},
	}
	for _, tt := range tests {
		f := mustFail(t, serve(t, openai.Config{}, repairtest.Script(tt.turn)), cityRequest())
		if f.Cause != tt.cause || f.Unconfirmed != tt.unconfirmed {
			t.Errorf("%d %q: got %s, unconfirmed %t; want %s, %t", tt.turn.Status, tt.turn.Body, f.Cause, f.Unconfirmed, tt.cause, tt.unconfirmed)
		}
	}
}

func TestAProvidersOwnCostIsReported(t *testing.T) {
	for fields, want := range map[string]string{
		`"cost":0.0125`:                "0.0125",
		`"cost":2.4e-05`:               "0.000024",
		`"cost":{"total_cost":0.006}`:  "0.006",
		`"cost_in_usd_ticks":37756000`: "0.0037756",
		`"cost":0.001,"is_byok":true,"cost_details":{"upstream_inference_cost":0.02}`: "0.021",
		`"cost":0.02,"is_byok":false,"cost_details":{"upstream_inference_cost":0.02}`: "0.02",
		`"cost":-1`:                       "0",
		`"cost":"free"`:                   "0",
		`"cost":null,"cost_details":null`: "0",
	} {
		usage := `"prompt_tokens":9,"completion_tokens":3,` + fields
		m := serve(t, openai.Config{}, repairtest.Script(billed(usage), raw(200, `{"error":"x","usage":{`+usage+`}}`)))
		for _, got := range []budget.Usage{mustReply(t, m, cityRequest()).Usage, mustFail(t, m, cityRequest()).Usage} {
			if got.Cost().String() != want || got.Tokens() != 12 || (got.USD == nil) != (want == "0") {
				t.Errorf("%s: got $%v for %d tokens, want $%s for 12", fields, got.Cost(), got.Tokens(), want)
			}
		}
	}
}

func TestACostAboveTheListPriceIsReserved(t *testing.T) {
	price := &budget.Price{Input: budget.Dollar, Output: 2 * budget.Dollar}
	script := repairtest.Script(billed(`"prompt_tokens":800,"completion_tokens":100,"cost":0.003`))
	m := serve(t, openai.Config{Price: price}, script)
	reply := mustReply(t, m, words(780))
	if got := m.Profile().Price.Cost(reply.Usage); got.String() != "0.003" || reply.Price != price {
		t.Errorf("the profile prices the call at $%v, and the reply at %+v", got, reply.Price)
	}
}

func TestACountFarTooLowIsNotBelieved(t *testing.T) {
	long := strings.Repeat("word ", 400)
	script := repairtest.Script(turn{Text: long, Input: 1, Output: 1})
	if got := mustReply(t, serve(t, openai.Config{}, script), words(400)).Usage; got != (budget.Usage{}) {
		t.Errorf("got %+v, want nothing reported", got)
	}
	got := mustReply(t, serve(t, openai.Config{Reasoning: new(true)}, script), words(400)).Usage
	if got.OutputTokens != 4096 || !got.Estimated {
		t.Errorf("a reasoning model got %+v, want its cap as an estimate", got)
	}
}

func TestOutputBeyondTheCapIsReserved(t *testing.T) {
	for _, tt := range []struct {
		cfg      openai.Config
		uncapped bool
	}{
		{openai.Config{Model: "grok-4"}, true},
		{openai.Config{Model: "x-ai/grok-3-mini"}, true},
		{openai.Config{Dialect: "xai", Model: "next"}, true},
		{openai.Config{Model: "grok-4-1-fast-non-reasoning"}, false},
		{openai.Config{Model: "grok-4", Reasoning: new(false)}, false},
		{openai.Config{Model: "o3"}, false},
	} {
		if got := build(t, tt.cfg).Profile().ExtraOutput; (got > 0) != tt.uncapped {
			t.Errorf("%v starts with %d", tt.cfg, got)
		}
	}

	const apart = `"prompt_tokens":30,"completion_tokens":20,"total_tokens":%d,"completion_tokens_details":{"reasoning_tokens":%d}`
	for _, tt := range []struct {
		name, dialect, usage string
		want                 int64
	}{
		{"past the cap", "", fmt.Sprintf(apart, 9050, 9000), 18000},
		{"counted apart, though under the cap", "", fmt.Sprintf(apart, 550, 500), 1000},
		{"the same at Gemini", "gemini", fmt.Sprintf(apart, 550, 500), 0},
		{"counted within", "", fmt.Sprintf(apart, 50, 15), 0},
		{"past the cap, unexplained", "", `"prompt_tokens":30,"completion_tokens":5096`, 2000},
		{"past all reason", "", `"prompt_tokens":30,"completion_tokens":9000000`, 128 << 10},
	} {
		m := serve(t, openai.Config{Dialect: tt.dialect}, repairtest.Script(billed(tt.usage), valid))
		mustReply(t, m, cityRequest())
		mustReply(t, m, cityRequest())
		if got := m.Profile().ExtraOutput; got != tt.want {
			t.Errorf("%s: got %d, want %d", tt.name, got, tt.want)
		}
	}
}

func TestACoarseVocabularyIsLearnt(t *testing.T) {
	tenths := []int{3, 7, 2}
	m := serve(t, openai.Config{}, repairtest.Func(func(c repairtest.Call) turn {
		return turn{Text: "{}", Input: int64(len(c.Text()) * tenths[c.N-1] / 10)}
	}))
	for _, want := range []float64{0.3, 0.7, 0.7} {
		mustReply(t, m, words(400))
		if got := m.Profile().TokensPerByte; got < want-0.01 || got > want+0.01 {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestReasoningIsLearntFromReplies(t *testing.T) {
	for _, first := range []turn{
		billed(`"prompt_tokens":9,"completion_tokens":90,"completion_tokens_details":{"reasoning_tokens":80}`),
		choice(`"message":{"content":"{}","reasoning_content":"Let me see."}`),
		choice(`"message":{"content":"{}","reasoning":"Let me see."}`),
		choice(`"message":{"content":"<think>Let me"},"finish_reason":"length"`),
		choice(`"message":{"content":null},"finish_reason":"length"`),
		raw(400, `{"error":{"code":"json_validate_failed","failed_generation":""}}`),
	} {
		for want, reasoning := range map[int64]*bool{16384: nil, 0: new(false)} {
			m := serve(t, openai.Config{Model: "kimi", Reasoning: reasoning}, repairtest.Script(first))
			mustReply(t, m, cityRequest())
			if got := m.Profile().OutputCap; got != want {
				t.Errorf("%s: got a cap of %d, want %d", first.Body, got, want)
			}
		}
	}
}

func TestAProbePassesEverywhereAndTeachesNothingWrong(t *testing.T) {
	answers := []turn{
		{Text: "OK", Input: 40},
		billed(`"prompt_tokens":20,"completion_tokens":2,"cost":0.0001`),
		raw(200, `{"choices":[{"finish_reason":"length"}],"usage":{"prompt_tokens":20,"completion_tokens":16}}`),
		choice(`"message":{"content":"","reasoning_content":"They want {OK}"},"finish_reason":"stop"`),
		complaint(400, "Could not finish the message because max_tokens or model output limit was reached."),
		complaint(400, "`max_tokens` must be greater than `thinking.budget_tokens`."),
	}
	price := &budget.Price{Input: budget.Dollar, Output: budget.Dollar}
	for _, dialect := range dialects {
		for _, answer := range answers {
			cfg := openai.Config{Dialect: dialect, Model: "gpt-5-mini", ContextTokens: 8192, Price: price}
			script := repairtest.Script(valid, answer, valid)
			m := serve(t, cfg, script)
			mustReply(t, m, cityRequest())
			before := m.Profile()
			mustReply(t, m, probe())
			after := m.Profile()
			mustReply(t, m, cityRequest())
			calls := script.Calls()
			if !reflect.DeepEqual(before, after) || string(calls[0].Body) != string(calls[2].Body) {
				t.Errorf("%s, %s: the profile went from %+v to %+v, and the request to %s", dialect, answer.Body, before, after, calls[2].Body)
			}
			if got := summary(t, calls[1]); calls[1].MaxOutput != 16 || !strings.HasPrefix(got, "none ") {
				t.Errorf("%s: the probe was %s", dialect, calls[1].Body)
			}
		}
	}
}

func TestABusyServerBillsNothing(t *testing.T) {
	script := repairtest.Script(complaint(500, "Context size has been exceeded."))
	wantFailure(t, mustFail(t, serve(t, openai.Config{Dialect: "llama.cpp"}, script), cityRequest()), repair.Busy, "busy", false)
}
