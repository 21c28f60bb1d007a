package openai_test

import (
	"strings"
	"testing"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/repairtest"
)

func TestTheTableAppliesOnlyAtAProvidersOwnHost(t *testing.T) {
	tests := []struct {
		baseURL, dialect, model string
		listed                  bool
	}{
		{"", "", "gpt-4o-mini", true},
		{"", "", "ft:gpt-4o-mini-2024-07-18:acme::a1b2", true},
		{"https://api.anthropic.com", "", "claude-haiku-4-5", true},
		{"https://generativelanguage.googleapis.com", "", "models/gemini-2.5-pro", true},
		{"https://acme.openai.azure.com", "", "gpt-4o-mini", true},
		{"", "", "gpt-4o-mini-plus", false},
		{"", "", "claude-haiku-4-5", false},
		{"https://acme.openai.azure.com", "", "invoices", false},
		{"https://acme.openai.azure.us", "", "gpt-4o-mini", false},
		{"https://eu.api.openai.com", "", "gpt-4o-mini", false},
		{"https://api.openai.com.example.org/v1", "", "gpt-4o-mini", false},
		{"http://localhost:4000/v1", "openai", "gpt-4o-mini", false},
	}
	for _, tt := range tests {
		m := build(t, openai.Config{BaseURL: tt.baseURL, Dialect: tt.dialect, Model: tt.model})
		p := m.Profile()
		if (p.Price != nil) != tt.listed || (p.ContextTokens > 0) != tt.listed || (m.Terms().PriceDate != "") != tt.listed {
			t.Errorf("%s at %q has the price %+v and a context of %d", tt.model, tt.baseURL, p.Price, p.ContextTokens)
		}
	}
}

func TestTheConfigOverridesTheTable(t *testing.T) {
	own := &budget.Price{Input: 7, Output: 9}
	m := build(t, openai.Config{Model: "gpt-4o-mini", Price: own, ContextTokens: 999})
	if p := m.Profile(); p.Price != own || p.ContextTokens != 999 || m.Terms().PriceDate != "" {
		t.Errorf("got %+v", p)
	}
}

func TestTheTableKnowsWhichModelsTakeImages(t *testing.T) {
	sees := func(cfg openai.Config) bool {
		cfg.Model = "grok-4.3"
		return build(t, cfg).Profile().Vision
	}
	const xAI = "https://api.x.ai"
	if !sees(openai.Config{BaseURL: xAI}) || sees(openai.Config{BaseURL: xAI, Vision: new(false)}) || sees(openai.Config{}) {
		t.Error("want images at the model's own provider alone, and unless the config says otherwise")
	}
}

func TestADearerTierIsNotCountedAtTheListPrice(t *testing.T) {
	list := build(t, openai.Config{Model: "gpt-5-mini"}).Profile().Price
	asking := func(tier string) *budget.Price {
		return build(t, openai.Config{Model: "gpt-5-mini", ExtraBody: map[string]any{"service_tier": tier}}).Profile().Price
	}
	if priority := asking("priority"); priority.Output <= list.Output || asking("newfangled") != nil {
		t.Errorf("the list price is %+v, priority %+v, and an unknown tier %+v", list, priority, asking("newfangled"))
	}

	m := serve(t, openai.Config{Model: "gpt-5-mini"}, repairtest.Script(servedAs("priority")))
	m.ListAs("api.openai.com")
	reply := mustReply(t, m, cityRequest())
	if reply.Price.Output <= list.Output || m.Profile().Price.Output != reply.Price.Output {
		t.Errorf("a priority call was priced at %+v, and the next is reserved at %+v", reply.Price, m.Profile().Price)
	}
}

// Near a limit the input is estimated, and the provider may count more.
func TestAnInputThatMayBeLongIsReservedAtTheLongPrice(t *testing.T) {
	price := &budget.Price{Input: budget.Dollar, Output: budget.Dollar}
	price.Long = new(price.Times(10))
	price.LongAbove = 3000
	script := repairtest.Script(turn{Text: valid.Text, Input: 3001, Output: 10})
	task := cityTask(t, serve(t, openai.Config{Price: price}, script))
	const limit = budget.Dollar / 100
	job := repair.Job{Input: repair.Input{Text: strings.Repeat("Oslo is a city. ", 300)}, Budget: budget.Limits{USD: limit}}
	out, err := repair.Run(t.Context(), task, job)
	if err != nil || out.Usage.Cost() > limit || out.Reason != repair.ReasonUSD {
		t.Errorf("got %q at $%v, %v; want no call", out.Reason, out.Usage.Cost(), err)
	}
}
