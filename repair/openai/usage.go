package openai

import (
	"bytes"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/budget"
)

const (
	// maxCount is above the context of any model.
	maxCount = 1 << 24

	// A count this many times below the least that a text can have is a placeholder.
	absurdlyLow = 32

	// usdTick is the unit of xAI's cost.
	usdTick = budget.Dollar / 1e10
)

// usage is a response's own account of what it used.
type usage struct {
	Prompt        count `json:"prompt_tokens"`
	Completion    count `json:"completion_tokens"`
	Total         count `json:"total_tokens"`
	PromptDetails struct {
		Cached        count `json:"cached_tokens"`
		CacheWrite    count `json:"cache_write_tokens"`
		CacheCreation count `json:"cache_creation_tokens"`
	} `json:"prompt_tokens_details"`
	CompletionDetails struct {
		Reasoning count `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`

	// CacheHit is DeepSeek's. The other two are Anthropic's, which gateways pass on.
	CacheHit      count `json:"prompt_cache_hit_tokens"`
	CacheRead     count `json:"cache_read_input_tokens"`
	CacheCreation count `json:"cache_creation_input_tokens"`

	Cost        dollars `json:"cost"`
	CostTicks   ticks   `json:"cost_in_usd_ticks"`
	OwnKey      flag    `json:"is_byok"`
	CostDetails struct {
		Upstream dollars `json:"upstream_inference_cost"`
	} `json:"cost_details"`
}

// billed reads the counts in the way that cannot understate the bill.
func (u usage) billed() budget.Usage {
	input := u.Prompt
	if cache := u.CacheRead + u.CacheCreation; cache > input {
		input += cache // Anthropic's way, in which the prompt's count leaves the cache out
	}
	written := min(max(u.PromptDetails.CacheWrite, u.PromptDetails.CacheCreation, u.CacheCreation), input)
	cached := max(u.PromptDetails.Cached, u.CacheHit, u.CacheRead)
	if cached > input-written {
		cached = 0 // a discount that cannot be true
	}

	// Some providers leave reasoning out of completion_tokens.
	reasoning := u.CompletionDetails.Reasoning
	output := u.Completion
	if u.Total == 0 && reasoning > output {
		output += reasoning
	}
	if input > 0 {
		output = max(output, u.Total-input)
	}
	if u.Completion > 0 {
		reasoning = max(reasoning, output-u.Completion)
	}
	return budget.Usage{
		InputTokens:      int64(input),
		CachedTokens:     int64(cached),
		CacheWriteTokens: int64(written),
		OutputTokens:     int64(output),
		ReasoningTokens:  int64(min(reasoning, output)),
		USD:              u.cost(),
	}
}

// cost is what the provider says that it charged, or nil.
func (u usage) cost() *budget.USD {
	cost := max(budget.USD(u.Cost), budget.USD(u.CostTicks))
	if u.OwnKey {
		cost = cost.Plus(budget.USD(u.CostDetails.Upstream)) // OpenRouter's own cost is then only its fee
	}
	if cost == 0 {
		return nil
	}
	return new(cost)
}

// believable takes out a count that is far too low for its text, which then gets an estimate.
func (c *call) believable(u budget.Usage, reply string) budget.Usage {
	// The first tests, by length, spare the usual call a pass over its text.
	if n := u.InputTokens * absurdlyLow; n < c.inputBytes() && n < c.leastInput() {
		u.InputTokens = 0
		u.CachedTokens = 0
		u.CacheWriteTokens = 0
	}
	if n := u.OutputTokens * absurdlyLow; n < int64(len(reply)) && n < leastTokens(reply) {
		u.OutputTokens = 0
		u.ReasoningTokens = 0
	}
	return u
}

// A count is a number of tokens. One that makes no sense reads as not reported.
type count int64

func (c *count) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	v, err := dec.ReadValue()
	*c = count(positiveBelow(maxCount, v))
	return err
}

// ticks is a cost that is written in units of [usdTick].
type ticks budget.USD

func (t *ticks) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	v, err := dec.ReadValue()
	*t = ticks(budget.USD(positiveBelow(1e16, v)) * usdTick)
	return err
}

// positiveBelow reads a number, quoted or not. Anything else, or one out of range, is zero.
func positiveBelow(limit float64, v jsontext.Value) int64 {
	n, err := strconv.ParseFloat(string(bytes.Trim(v, `"`)), 64)
	if err == nil && n > 0 && n < limit {
		return int64(n)
	}
	return 0
}

// dollars is a cost, or an object with a total_cost. Anything else is zero.
type dollars budget.USD

func (d *dollars) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	v, err := dec.ReadValue()
	if v.Kind() == '{' {
		v = parseNode(v).get("total_cost")
	}
	cost, _ := budget.ParseUSD(string(bytes.Trim(v, `"`)))
	*d = dollars(max(cost, 0))
	return err
}

// A flag is false for any value but true.
type flag bool

func (f *flag) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	v, err := dec.ReadValue()
	*f = v.Kind() == 't'
	return err
}
