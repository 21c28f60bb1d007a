package openai_test

import (
	"strings"
	"testing"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/check"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/repairtest"
)

// servedAs is a valid reply of 1,000 tokens in and 100 out, from a tier.
func servedAs(tier string) turn {
	return turn{Body: `{"service_tier":"` + tier + `","usage":{"prompt_tokens":1000,"completion_tokens":100},` +
		`"choices":[{"finish_reason":"stop","message":{"content":"{\"city\":\"Oslo\"}"}}]}`}
}

func cityTask(t *testing.T, m repair.Model) *repair.Task {
	t.Helper()
	schema, err := check.CompileSchema([]byte(citySchema))
	if err != nil {
		t.Fatal(err)
	}
	return &repair.Task{Name: "place", Output: check.JSON(schema), Steps: []repair.Step{{Model: m}}}
}

func TestFlexIsPricedByTheTierInTheReply(t *testing.T) {
	price := &budget.Price{Input: budget.Dollar, Output: 10 * budget.Dollar}
	const list = 2 * budget.Dollar / 1000
	tests := []struct {
		name, dialect string
		asked         budget.Tier
		served        string
		want          budget.USD
	}{
		{"served as asked", "openai", budget.Flex, "flex", list / 2},
		{"served otherwise", "openai", budget.Flex, "default", list},
		{"a gateway that does not say", "generic", budget.Flex, "", list},
		{"Groq's is no cheaper", "groq", budget.Flex, "flex", list},
		{"not asked for, so the price may be the tier's already", "openai", "", "flex", list},
	}
	for _, tt := range tests {
		script := repairtest.Script(servedAs(tt.served))
		m := serve(t, openai.Config{Dialect: tt.dialect, Tier: tt.asked, Price: price}, script)
		out, err := repair.Run(t.Context(), cityTask(t, m), repair.Job{Input: repair.Input{Text: "Oslo"}})
		if err != nil || out.Usage.Cost() != tt.want || out.Usage.Saved.Tier != list-tt.want {
			t.Errorf("%s: paid $%v and saved %+v, %v; want $%v", tt.name, out.Usage.Cost(), out.Usage.Saved, err, tt.want)
		}
		asksFlex := strings.Contains(string(script.Calls()[0].Body), `"service_tier":"flex"`)
		if asksFlex != (tt.asked == budget.Flex) || m.Profile().Price != price {
			t.Errorf("%s: reserved at %+v, and sent %s", tt.name, m.Profile().Price, script.Calls()[0].Body)
		}
	}
}

func TestAFlexCallsWaitIsNotWorkingTime(t *testing.T) {
	script := repairtest.Script(turn{Text: "No.", Delay: 50 * time.Millisecond}, valid)
	task := cityTask(t, serve(t, openai.Config{Tier: budget.Flex}, script))
	job := repair.Job{Input: repair.Input{Text: "Oslo"}, Budget: budget.Limits{Timeout: time.Millisecond}}
	if out, err := repair.Run(t.Context(), task, job); err != nil || out.Status == repair.Fallback {
		t.Errorf("got %+v, %v", out, err)
	}
}

func TestFailuresOfFlex(t *testing.T) {
	unavailable := turn{Status: 429, Body: `{"error":{"message":"Try again later.","code":"resource_unavailable"}}`}
	tests := []struct {
		tier    budget.Tier
		dialect string
		answer  turn
		want    string
	}{
		{budget.Flex, "openai", unavailable, "no_capacity"},
		{budget.Flex, "openai", complaint(429, "Resource Unavailable"), "no_capacity"},
		{budget.Flex, "openai", complaint(429, "Flex does not have sufficient resources available."), "no_capacity"},
		{budget.Flex, "groq", complaint(498, "At capacity"), "no_capacity"},
		{budget.Flex, "gemini", complaint(503, "The model is overloaded."), "no_capacity"},
		{budget.Flex, "openai", complaint(429, "Rate limit reached on tokens per min"), "rate_limit"},
		{budget.Flex, "openai", complaint(429, "insufficient_quota"), "no_credit"},
		{budget.Flex, "openai", complaint(400, "Invalid service_tier argument."), "no_flex"},
		{budget.Standard, "openai", unavailable, "rate_limit"},
	}
	for _, tt := range tests {
		script := repairtest.Script(tt.answer)
		fail := mustFail(t, serve(t, openai.Config{Dialect: tt.dialect, Tier: tt.tier}, script), cityRequest())
		if fail.Cause != tt.want || fail.Unconfirmed || len(script.Calls()) != 1 {
			t.Errorf("%s gave %+v after %d calls, want %s", tt.answer.Body, fail, len(script.Calls()), tt.want)
		}
	}
}

func TestTiersThatCannotWork(t *testing.T) {
	for want, cfg := range map[string]openai.Config{
		"want standard":           {Tier: "cheap"},
		"anthropic does not have": {Tier: budget.Flex, Dialect: "anthropic"},
		"not both":                {Tier: budget.Flex, ExtraBody: map[string]any{"service_tier": "priority"}},
	} {
		cfg.Model = "small"
		if _, err := openai.New(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheStandardTierIsAnotherEndpoint(t *testing.T) {
	if name := build(t, openai.Config{Tier: budget.Flex}).Endpoint(); name == build(t, openai.Config{}).Endpoint() {
		t.Errorf("both tiers are %q, so neither could stand in for the other", name)
	}
}
