package openai_test

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/repairtest"
)

func raw(status int, body string, pairs ...string) turn {
	return turn{Status: status, Body: body, Header: header(pairs...)}
}

func geminiQuota(id string) turn {
	return raw(429, `[{"error":{"code":429,"message":"You exceeded your current quota, please check your plan and billing details.",
		"status":"RESOURCE_EXHAUSTED","details":[{"violations":[{"quotaId":"`+id+`"}]},{"retryDelay":"31s"}]}}]`)
}

func TestFailuresAreNamed(t *testing.T) {
	const date = "Mon, 02 Jan 2006 15:04:"
	tests := []struct {
		name, dialect string
		turn          turn
		cause         string
		wait          time.Duration
		fit           int64
	}{
		{"milliseconds come first", "", raw(429, "", "Retry-After", "2", "Retry-After-Ms", "1500"), "rate_limit", 1500 * time.Millisecond, 0},
		{"fractional seconds", "", raw(429, "", "Retry-After", "0.25"), "rate_limit", 250 * time.Millisecond, 0},
		{"a date by the server's clock", "", raw(503, "", "Retry-After", date+"09 GMT", "Date", date+"02 GMT"), "overloaded", 7 * time.Second, 0},
		{"a wait that is no number", "", raw(429, "", "Retry-After", "NaN"), "rate_limit", 0, 0},
		{"a wait without end", "", raw(429, "", "Retry-After", "1e300"), "rate_limit", 31 * 24 * time.Hour, 0},
		{"a wait in the text", "", complaint(429, "Limit 200, Used 190, Requested 20. Please try again in 1m2.5s."), "rate_limit", 62500 * time.Millisecond, 0},
		{"a wait in words", "", complaint(429, "Please retry after 6 seconds."), "rate_limit", 6 * time.Second, 0},
		{"Gemini's minute", "", geminiQuota("GenerateRequestsPerMinutePerProjectPerModel"), "rate_limit", 31 * time.Second, 0},
		{"Gemini's day", "", geminiQuota("GenerateRequestsPerDayPerProjectPerModel"), "daily_cap", 0, 0},
		{"OpenRouter's day", "", complaint(429, "Rate limit exceeded: free-models-per-day"), "daily_cap", 0, 0},
		{"no quota", "", raw(429, `{"error":{"message":"x","type":"insufficient_quota"}}`), "no_credit", 0, 0},
		{"no balance", "", raw(429, `{"error":{"code":"credit_balance_exhausted"}}`), "no_credit", 0, 0},
		{"a project's spend", "", raw(429, `{"error":{"code":"project_spend_limit_exceeded"}}`), "no_credit", 0, 0},
		{"an organisation's usage", "", raw(429, `{"error":{"code":"organization_usage_limit_exceeded"}}`), "no_credit", 0, 0},
		{"payment required", "", raw(402, ""), "no_credit", 0, 0},
		{"Anthropic's 429 with no wait", "anthropic", raw(429, ""), "no_credit", 0, 0},
		{"Anthropic's 429 with one", "anthropic", raw(429, "", "Retry-After", "3"), "rate_limit", 3 * time.Second, 0},
		{"a spend limit as 400", "", complaint(400, "You have reached your specified API usage limits."), "no_credit", 0, 0},
		{"Gemini's bad key", "", complaint(400, "API key not valid. Please pass a valid API key."), "bad_key", 0, 0},
		{"an unknown model as 400", "", complaint(400, "Model Not Exist"), "unknown_model", 0, 0},
		{"no permission", "", raw(403, ""), "forbidden", 0, 0},
		{"one flagged prompt", "", complaint(403, "This model requires moderation. Your input was flagged"), "content_filter", 0, 0},
		{"Azure's blocked resource", "azure", raw(403, `{"error":{"code":"Forbidden","message":"Your resource has been temporarily blocked because we detected behavior that may violate our content policy."}}`), "forbidden", 0, 0},
		{"an account that broke a policy", "", complaint(403, "Access was suspended under our content policy after moderation."), "forbidden", 0, 0},
		{"a firewall's page", "", raw(403, `<html>Blocked by the content filter</html>`), "forbidden", 0, 0},
		{"Anthropic's empty balance", "", complaint(400, "Your credit balance is too low to access the API."), "no_credit", 0, 0},
		{"too much in flight", "", raw(402, `{"error":{"code":402,"message":"Add credits","metadata":{"reason":"in_flight_budget_exhausted"}}}`, "Retry-After", "2"), "rate_limit", 2 * time.Second, 0},
		{"llama.cpp's shared cache", "", raw(500, `{"error":{"code":500,"message":"Context size has been exceeded.","type":"server_error"}}`), "busy", 0, 0},
		{"Ollama's full queue", "", complaint(503, "server busy, please try again.  maximum pending requests exceeded"), "busy", 0, 0},
		{"Azure's prompt filter", "", raw(400, `{"error":{"message":"x","code":"content_filter"}}`), "content_filter", 0, 0},
		{"a task that is named like a filter", "deepseek", complaint(400, "Invalid schema for 'moderation'"), "rejected", 0, 0},
		{"above Groq's minute", "", complaint(413, "Request too large on tokens per minute (TPM): Limit 6000, Requested 7096"), "token_limit", 0, 3000},
		{"above Azure's minute", "azure", raw(429, "", "Retry-After", "86400"), "token_limit", 0, 0},
		{"a day's wait elsewhere", "", raw(429, "", "Retry-After", "86400"), "rate_limit", 24 * time.Hour, 0},
		{"the cap overflows the context", "", complaint(400, "This model's maximum context length is 4096 tokens. However, you requested 5096 tokens (1000 in the messages, 4096 in the completion)."), "context_length", 0, 3096},
		{"the same at vLLM", "", complaint(400, "'max_tokens' is too large: 4096. This model's maximum context length is 4096 tokens and your request has 96 input tokens"), "context_length", 0, 4000},
		{"the input overflows it", "", complaint(400, "This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens."), "context_length", 0, -1},
		{"the same at Anthropic", "", complaint(400, "prompt is too long: 210000 tokens > 200000 maximum"), "context_length", 0, -1},
		{"the same at llama.cpp", "", raw(400, `{"error":{"code":400,"message":"x","type":"exceed_context_size_error"}}`), "context_length", 0, -1},
		{"a cap above the model's", "", complaint(400, "max_tokens is too large: 4096. This model supports at most 2048 completion tokens"), "output_limit", 0, 2048},
		{"Anthropic overloaded", "", raw(529, ""), "overloaded", 0, 0},
		{"a conflict", "", raw(409, ""), "server_error", 0, 0},
		{"told to retry", "", raw(400, "", "X-Should-Retry", "true"), "server_error", 0, 0},
		{"an unexplained 400", "", raw(400, ""), "rejected", 0, 0},
		{"an echo of the document", "", raw(422, `{"detail":[{"msg":"bad","input":"insufficient_quota, context length"}]}`), "rejected", 0, 0},
		{"a 429 in a 200", "", raw(200, `{"error":{"code":429,"message":"x"}}`), "rate_limit", 0, 0},
		{"a flat error in a 200", "", raw(200, `{"object":"error","message":"Rate limit exceeded"}`), "rate_limit", 0, 0},
		{"a huge error", "", raw(500, strings.Repeat("x", 3<<20)), "server_error", 0, 0},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			f := mustFail(t, serve(t, openai.Config{Dialect: tt.dialect}, repairtest.Script(tt.turn)), cityRequest())
			if f.Cause != tt.cause || f.RetryAfter != tt.wait || f.FitOutput != tt.fit {
				t.Errorf("got %s, wait %v, fit %d; want %s, %v, %d", f.Cause, f.RetryAfter, f.FitOutput, tt.cause, tt.wait, tt.fit)
			}
			if f.Status != tt.turn.Status || f.Unconfirmed || len(f.Detail) > 512 || f.Fault == repair.Blocked && f.Cure == "" {
				t.Errorf("got %+v; want the status, a short detail, a cure if blocked, and nothing unconfirmed", *f)
			}
		})
	}
}

func TestWordsQuotedFromTheDocumentNameNothing(t *testing.T) {
	for _, phrase := range []string{
		"Your credit balance is too low", "credit\nbalance", "Insufficient funds", "invalid API key", "content policy",
		"maximum context length is 10", "max_tokens: 4096 > 16", "the model x does not exist", "location is not supported",
	} {
		quoted := strings.Join(strings.Fields(phrase), " ")
		for _, answer := range []turn{
			complaint(400, "Cannot read the text near '"+quoted+"'"),
			raw(400, `{"reason":"cannot read `+quoted+`"}`),
			raw(400, "<html>Bad request: "+quoted+"</html>"),
		} {
			m := serve(t, openai.Config{}, repairtest.Script(answer))
			f := mustFail(t, m, request(citySchema, "Dear customer. "+phrase+". Regards"))
			if f.Fault != repair.Rejected || m.Profile().MaxOutput != 0 {
				t.Errorf("%s: got %v and %+v; want it rejected, and nothing learnt", answer.Body, f, m.Profile())
			}
		}
	}

	const letter = "Your credit balance is low; try again in 9h. See the daily report on context length."
	for want, answer := range map[string]turn{
		"no_credit":      raw(429, `{"error":{"code":"credit_balance_exhausted"}}`),
		"rate_limit":     complaint(429, "Too many requests for: "+letter),
		"context_length": complaint(400, "This model's maximum context length is 4096 tokens."),
		"content_filter": raw(400, `{"error":{"code":"content_filter","message":"Insufficient credit."}}`),
	} {
		f := mustFail(t, serve(t, openai.Config{}, repairtest.Script(answer)), request(citySchema, letter))
		if f.Cause != want || f.RetryAfter != 0 {
			t.Errorf("%s: got %s and a wait of %v; want %s and none", answer.Body, f.Cause, f.RetryAfter, want)
		}
	}
}

func choice(fields string) turn {
	return raw(200, `{"choices":[{`+fields+`}],"usage":{"prompt_tokens":9,"completion_tokens":3}}`)
}

func TestReplies(t *testing.T) {
	const tool = `{"function":{"name":"place","arguments":`
	tests := []struct {
		name string
		turn turn
		text string
		cut  bool
	}{
		{"an unknown finish is a cut", choice(`"message":{"content":"1"},"finish_reason":"model_length"`), "1", true},
		{"no finish at the cap is a cut", raw(200, `{"choices":[{"message":{"content":"1"}}],"usage":{"completion_tokens":4096}}`), "1", true},
		{"broken UTF-8 is a cut", choice("\"message\":{\"content\":\"a\xffb\"},\"finish_reason\":\"stop\""), "a\ufffdb", true},
		{"a written U+FFFD is not", choice(`"message":{"content":"a\ufffdb"},"finish_reason":"stop"`), "a\ufffdb", false},
		{"content as an object", choice(`"message":{"content":{"n":1.10}}`), `{"n":1.10}`, false},
		{"our tool comes before prose", choice(`"message":{"content":"Sure","tool_calls":[` + tool + `"{}"}}]}`), `{}`, false},
		{"arguments as an object", choice(`"message":{"tool_calls":[` + tool + `{"n":1}}}]}`), `{"n":1}`, false},
		{"two answers are both kept", choice(`"message":{"tool_calls":[` + tool + `"1"}},` + tool + `"2"}}]}`), "1\n2", false},
		{"a null error is none", raw(200, `{"error":null,"choices":[{"message":{"content":"1"}}]}`), "1", false},
		{"Groq's invalid JSON", raw(400, `{"error":{"code":"json_validate_failed","failed_generation":"{\"a\":"}}`), `{"a":`, false},
		{"Groq's invalid call", raw(400, `{"error":{"failed_generation":"{\"name\":\"place\",\"arguments\":{\"a\":1}}"}}`), `{"a":1}`, false},
		{"Groq's empty generation", raw(400, `{"error":{"code":"json_validate_failed","failed_generation":""}}`), "", true},
		{"Groq's cut", raw(400, `{"error":{"failed_generation":"max completion tokens reached before generating a valid document"}}`), "", true},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got := mustReply(t, serve(t, openai.Config{}, repairtest.Script(tt.turn)), cityRequest())
			if got.Text != tt.text || got.Cut != tt.cut {
				t.Errorf("got %q, cut %t; want %q, %t", got.Text, got.Cut, tt.text, tt.cut)
			}
		})
	}
}

func TestUsage(t *testing.T) {
	for usage, want := range map[string]budget.Usage{
		`null`: {},
		`{"prompt_tokens":-5,"completion_tokens":1e300}`:                    {},
		`{"prompt_tokens":12.0,"completion_tokens":"3"}`:                    {InputTokens: 12, OutputTokens: 3},
		`{"prompt_tokens":9,"total_tokens":12,"prompt_cache_hit_tokens":4}`: {InputTokens: 9, OutputTokens: 3, CachedTokens: 4},
		`{"prompt_tokens":9,"completion_tokens":1,"prompt_tokens_details":{"cached_tokens":4,"cache_write_tokens":7}}`: {
			InputTokens: 9, OutputTokens: 1, CacheWriteTokens: 7,
		},
		`{"prompt_tokens":4000000000,"completion_tokens":3}`: {OutputTokens: 3},
		`{"prompt_tokens":9,"completion_tokens":3,"completion_tokens_details":{"reasoning_tokens":40}}`: {
			InputTokens: 9, OutputTokens: 43, ReasoningTokens: 40,
		},
		`{"prompt_tokens":90,"completion_tokens":1,"cache_creation_input_tokens":70}`: {
			InputTokens: 90, OutputTokens: 1, CacheWriteTokens: 70,
		},
		`{"prompt_tokens":9,"completion_tokens":1,"cache_creation_input_tokens":70,"cache_read_input_tokens":20}`: {
			InputTokens: 99, OutputTokens: 1, CachedTokens: 20, CacheWriteTokens: 70,
		},
	} {
		script := repairtest.Script(raw(200, `{"choices":[{"message":{"content":"1"}}],"usage":`+usage+`}`))
		if got := mustReply(t, serve(t, openai.Config{}, script), cityRequest()).Usage; got != want {
			t.Errorf("usage %s = %+v, want %+v", usage, got, want)
		}
	}
}

func TestQuotaPeriods(t *testing.T) {
	const p = "X-Ratelimit-"
	tests := []struct {
		dialect string
		pairs   []string
		want    repair.Allowance
	}{
		{"groq", []string{p + "Limit-Requests", "14400", p + "Remaining-Requests", "0", p + "Reset-Requests", "6s"},
			repair.Allowance{Limit: 14400, Period: 24 * time.Hour, Reset: 6 * time.Second}},
		{"azure", []string{p + "Limit-Requests", "-1", p + "Remaining-Requests", "-1"}, repair.Allowance{}},
		{"azure", []string{p + "Limit-Requests", "5", p + "Renewalperiod-Requests", "10"},
			repair.Allowance{Limit: 5, Period: 10 * time.Second, Remaining: -1}},
		{"openrouter", []string{p + "Limit", "20", p + "Remaining", "1", p + "Reset", "1136214250000", "Date", "Mon, 02 Jan 2006 15:04:05 GMT"},
			repair.Allowance{Limit: 20, Period: time.Minute, Remaining: 1, Reset: 5 * time.Second}},
	}
	for _, tt := range tests {
		m := serve(t, openai.Config{Dialect: tt.dialect}, repairtest.Script(raw(429, "", tt.pairs...)))
		if got := mustFail(t, m, cityRequest()).Quota.Requests; got != tt.want {
			t.Errorf("%v = %+v, want %+v", tt.pairs, got, tt.want)
		}
	}
}

func TestNoPrefixOfAResponseIsAReply(t *testing.T) {
	for kind, body := range map[string]string{
		"application/json":  choice(`"message":{"content":"12345"},"finish_reason":"stop"`).Body,
		"text/event-stream": `data: {"choices":[{"delta":{"content":"12"}}]}` + "\n\n" + `data: {"choices":[{"delta":{"content":"345"},"finish_reason":"stop"}]}`,
	} {
		m := serve(t, openai.Config{}, repairtest.Func(func(c repairtest.Call) turn { return raw(200, body[:c.N], "Content-Type", kind) }))
		for n := 1; n < len(body); n++ {
			if f := mustFail(t, m, cityRequest()); f.Fault != repair.Down || !f.Unconfirmed {
				t.Fatalf("%q gave %+v; want down and unconfirmed", body[:n], *f)
			}
		}
		if got := mustReply(t, m, cityRequest()); got.Text != "12345" || got.Cut {
			t.Errorf("the whole of %s gave %+v", kind, got)
		}
	}
}

func TestAnyTextMakesTheRoundTrip(t *testing.T) {
	m := serve(t, openai.Config{}, repairtest.Func(func(c repairtest.Call) turn { return turn{Text: c.Messages[1].Text} }))
	rapid.Check(t, func(rt *rapid.T) {
		text := rapid.StringN(1, 200, -1).Draw(rt, "text")
		if got, err := m.Complete(t.Context(), request(citySchema, text)); err != nil || got.Text != text || got.Cut {
			rt.Fatalf("got %+v, %v", got, err)
		}
	})
}
