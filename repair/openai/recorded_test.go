package openai_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/emend/emend/internal/shareddata"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/repairtest"
)

type recording struct {
	ID, Provider, Body string
	Status             int
	Headers            map[string]string
}

// verdict is what a recorded response must come to: a cause, or else a reply of so many bytes.
type verdict struct {
	cause   string
	fault   repair.Fault
	bytes   int
	cut     bool
	in, out int64
}

var verdicts = map[string]verdict{
	"01": {bytes: 41, in: 92, out: 15},
	"02": {bytes: 41, in: 130, out: 11},
	"03": {bytes: 0, in: 71, out: 12},
	"04": {cause: "refusal", fault: repair.Refused, in: 64, out: 12},
	"05": {bytes: 0, cut: true, in: 13, out: 50},
	"06": {bytes: 152, cut: true, in: 14, out: 50},
	"07": {bytes: 12, in: 62, out: 5},
	"08": {cause: "bad_key", fault: repair.Blocked},
	"09": {cause: "unknown_model", fault: repair.Blocked},
	"10": {cause: "rejected", fault: repair.Rejected},
	"11": {cause: "rejected", fault: repair.Rejected},
	"12": {cause: "token_limit", fault: repair.TooLarge},
	"13": {bytes: 123, in: 221, out: 36},
	"14": {cause: "content_filter", fault: repair.Refused, in: 15, out: 19},
	"15": {bytes: 23, in: 78, out: 9},
	"16": {cause: "rate_limit", fault: repair.Limited},
	"17": {cause: "bad_key", fault: repair.Blocked},
	"18": {cause: "unknown_model", fault: repair.Blocked},
	"19": {cause: "server_error", fault: repair.Down},
	"20": {cause: "request_too_large", fault: repair.TooLarge},
	"21": {cause: "server_error", fault: repair.Down},
	"22": {bytes: 41, in: 178, out: 94},
	"23": {bytes: 720, in: 21, out: 173},
	"24": {bytes: 66},
	"25": {bytes: 5},
	"26": {bytes: 0, cut: true, out: 4096},
	"27": {cause: "unknown_model", fault: repair.Blocked},
	"28": {bytes: 24, in: 181, out: 12},
	"29": {bytes: 0, in: 633, out: 9},
	"30": {bytes: 225, in: 10, out: 261},
	"31": {bytes: 215, cut: true, in: 2649, out: 100},
	"32": {cause: "rate_limit", fault: repair.Limited},
	"33": {cause: "server_error", fault: repair.Down, in: 43, out: 10},
	"34": {cause: "context_length", fault: repair.TooLarge},
	"35": {cause: "bad_key", fault: repair.Blocked},
	"36": {bytes: 26, in: 8, out: 14},
	"37": {bytes: 1, in: 28, out: 35},
	"38": {bytes: 0, in: 65, out: 16},
	"39": {cause: "rate_limit", fault: repair.Limited},
	"40": {cause: "server_error", fault: repair.Down},
	"41": {cause: "bad_key", fault: repair.Blocked},
	"42": {bytes: 40, in: 136, out: 15},
	"43": {bytes: 38, in: 172, out: 88},
	"44": {cause: "rejected", fault: repair.Rejected},
	"45": {cause: "context_length", fault: repair.TooLarge},
	"46": {bytes: 0, in: 35, out: 74},
	"47": {bytes: 25, in: 66, out: 34},
	"48": {bytes: 17, in: 44, out: 9},
	"49": {bytes: 133, in: 976, out: 61},
	"50": {cause: "context_length", fault: repair.TooLarge},
	"51": {cause: "rejected", fault: repair.Rejected},
	"52": {cause: "bad_key", fault: repair.Blocked},
	"53": {cause: "overloaded", fault: repair.Down},
	"54": {cause: "bad_key", fault: repair.Blocked},
	"55": {cause: "context_length", fault: repair.TooLarge},
	"56": {bytes: 44, in: 668, out: 51},
	"57": {bytes: 450, cut: true, in: 4, out: 100},
	"58": {bytes: 115, in: 18, out: 35},
	"59": {bytes: 40, in: 20, out: 233},
	"60": {bytes: 1, in: 80, out: 45},
	"61": {bytes: 16, in: 17, out: 15},
	"62": {bytes: 134, in: 43, out: 32},
	"63": {bytes: 7836, cut: true, in: 544, out: 2048},
}

func recordings(t *testing.T) map[string]recording {
	rows := map[string]recording{}
	for _, row := range shareddata.Rows[recording](t, "data/provider-responses.jsonl") {
		rows[strings.TrimPrefix(row.ID, "response-")] = row
	}
	return rows
}

func (r recording) model(t *testing.T, dialect string) *openai.Model {
	h := http.Header{}
	for name, value := range r.Headers {
		h.Set(name, value)
	}
	return serve(t, openai.Config{Dialect: dialect, ContextTokens: 1 << 20}, repairtest.Script(turn{Status: r.Status, Body: r.Body, Header: h}))
}

// Each response must mean the same whether or not the provider is known.
func TestRecordedResponses(t *testing.T) {
	known := []string{"openai", "azure", "anthropic", "gemini", "openrouter", "groq", "mistral", "deepseek", "vllm", "ollama"}
	for id, row := range recordings(t) {
		dialects := []string{"generic"}
		if slices.Contains(known, row.Provider) {
			dialects = append(dialects, row.Provider)
		}
		for _, dialect := range dialects {
			t.Run(id+"/"+dialect, func(t *testing.T) {
				want, ok := verdicts[id]
				if !ok {
					t.Fatal("no verdict for this response")
				}
				if got := judge(t, row.model(t, dialect), want.cause != ""); got != want {
					t.Errorf("got %+v, want %+v", got, want)
				}
			})
		}
	}
}

func judge(t *testing.T, m *openai.Model, fails bool) verdict {
	if !fails {
		r := mustReply(t, m, cityRequest())
		return verdict{bytes: len(r.Text), cut: r.Cut, in: r.Usage.InputTokens, out: r.Usage.OutputTokens}
	}
	f := mustFail(t, m, cityRequest())
	if timedOut := f.Status == http.StatusRequestTimeout; f.Detail == "" || f.Unconfirmed != timedOut {
		t.Errorf("Detail = %q, Unconfirmed = %t; want a text and %t", f.Detail, f.Unconfirmed, timedOut)
	}
	return verdict{cause: f.Cause, fault: f.Fault, in: f.Usage.InputTokens, out: f.Usage.OutputTokens}
}

func TestRecordedDetails(t *testing.T) {
	rows := recordings(t)
	reply := func(id string) repair.Reply { return mustReply(t, rows[id].model(t, ""), cityRequest()) }
	fail := func(id string) *repair.CallError { return mustFail(t, rows[id].model(t, ""), cityRequest()) }
	perMinute := func(limit, remaining int64, reset time.Duration) repair.Allowance {
		return repair.Allowance{Limit: limit, Period: time.Minute, Remaining: remaining, Reset: reset}
	}
	for _, tt := range []struct {
		name      string
		got, want any
	}{
		{"reset as a duration", reply("06").Quota.Requests, perMinute(5000, 4999, 12*time.Millisecond)},
		{"reset in seconds, on an error", fail("19").Quota.Requests, perMinute(50, 48, time.Second)},
		{"masked headers", reply("13").Quota, repair.Quota{}},
		{"remaining without a limit", fail("14").Quota.Tokens, perMinute(0, 119984, 0)},
		{"Mistral's header names", reply("36").Quota.Tokens, perMinute(100000, 98260, 0)},
		{"a zero retry-after-ms gives way", fail("16").RetryAfter, time.Second},
		{"reasoning left out of the completion", reply("46").Usage.ReasoningTokens, int64(62)},
		{"cached tokens", reply("49").Usage.CachedTokens, int64(896)},
		{"more cached than sent", reply("15").Usage.CachedTokens, int64(0)},
		{"OpenRouter's cost", reply("31").Usage.Cost().String(), "0.00256995"},
		{"above the token limit by far", fail("12").FitOutput, int64(-1)},
		{"above the context by far", fail("34").FitOutput, int64(-1)},
		{"input alone above the context", fail("50").FitOutput, int64(-1)},
		{"prompt too long", fail("45").FitOutput, int64(-1)},
	} {
		if tt.got != tt.want {
			t.Errorf("%s: got %+v, want %+v", tt.name, tt.got, tt.want)
		}
	}
}
