package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair/openai/internal/catalog"
)

// An entry is one model in LiteLLM's table. Its prices are dollars for one token.
type entry map[string]any

// The keys of an entry's rates. A suffix names the length and the tier that a rate is for.
const (
	inputKey     = "input_cost_per_token"
	cachedKey    = "cache_read_input_token_cost"
	writeKey     = "cache_creation_input_token_cost"
	outputKey    = "output_cost_per_token"
	reasoningKey = "output_cost_per_reasoning_token"
)

var (
	// providers have one price for a model. OpenRouter's depends on the host that it picks.
	providers = []string{"openai", "azure", "anthropic", "gemini", "groq", "mistral", "deepseek", "xai"}

	// hasOtherFees matches models that bill for more than text and images, or that stand for several.
	hasOtherFees = regexp.MustCompile(`audio|voxtral|search|computer-use|container|router|multi-agent|compound|us-gov/`)

	azureRegion = regexp.MustCompile(`^[a-z-]+/`)
	longInput   = regexp.MustCompile(`^` + inputKey + `(_above_(\d+)k_tokens)$`)
)

// cut returns the chat models by provider/name, and why others of these providers are left out. Where several
// entries have one name, as Azure's regions do, it takes the dearest.
func cut(entries map[string]entry) (models map[string]catalog.Model, leftOut []error) {
	models = map[string]catalog.Model{}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		e := entries[key]
		provider, _ := e["litellm_provider"].(string)
		if e["mode"] != "chat" || !slices.Contains(providers, provider) || hasOtherFees.MatchString(key) {
			continue
		}
		model, err := e.model()
		if err != nil {
			leftOut = append(leftOut, fmt.Errorf("%s: %w", key, err))
			continue
		}
		name := strings.TrimPrefix(key, provider+"/")
		if provider == "azure" {
			name = azureRegion.ReplaceAllString(name, "")
		}
		id := provider + "/" + name
		if other, taken := models[id]; taken {
			model = dearest(model, other)
		}
		models[id] = model
	}
	return models, leftOut
}

// dearest has the higher of two prices, and all that either entry says the model can do.
func dearest(a, b catalog.Model) catalog.Model {
	if b.Price.Worst(1e6, 1e6) > a.Price.Worst(1e6, 1e6) {
		a, b = b, a
	}
	if short, other := a.Price.Worst(1000, 1000), b.Price.Worst(1000, 1000); other > short { // only a has a long price
		a.Price = a.Price.Times(other.Float() / short.Float())
	}
	a.Priority = max(a.Priority, b.Priority)
	a.Context = max(a.Context, b.Context)
	a.Vision = a.Vision || b.Vision
	a.Flex = a.Flex || b.Flex
	return a
}

func (e entry) model() (catalog.Model, error) {
	price := e.price("")
	if price.Input == 0 || price.Output == 0 {
		return catalog.Model{}, errors.New("no price")
	}
	for key := range e {
		match := longInput.FindStringSubmatch(key)
		if match == nil || e.rate(key) == 0 {
			continue
		}
		if price.Long != nil {
			return catalog.Model{}, errors.New("more than one price for long calls")
		}
		thousands, _ := strconv.ParseInt(match[2], 10, 64)
		price.Long = new(e.price(match[1]))
		price.LongAbove = thousands * 1000
	}
	context, _ := e["max_input_tokens"].(float64)
	priority := max(e.priorityFactor(inputKey), e.priorityFactor(outputKey))
	return catalog.Model{
		Price: price, Priority: priority, Context: int64(context),
		Vision: e["supports_vision"] == true, Flex: e.rate(inputKey+"_flex") > 0,
	}, price.Validate()
}

// priorityFactor is rounded up to hundredths.
func (e entry) priorityFactor(key string) float64 {
	hundredths := (100*e.rate(key+"_priority") + e.rate(key) - 1) / e.rate(key)
	return float64(hundredths) / 100
}

// price is that of calls of one length. It states the discounted rates unless they are half of the list's.
func (e entry) price(length string) budget.Price {
	list := budget.Price{
		Input:       e.rate(inputKey + length),
		CachedInput: stated(e.rate(cachedKey + length)),
		CacheWrite:  stated(e.rate(writeKey + length)),
		Output:      max(e.rate(outputKey+length), e.rate(reasoningKey)),
	}
	half := list.Times(0.5)
	discounted := func(key string) budget.USD { return max(e.rate(key+length+"_batches"), e.rate(key+length+"_flex")) }
	batch := budget.Price{
		Input:      cmp.Or(discounted(inputKey), half.Input),
		CacheWrite: stated(discounted(writeKey)),
		Output:     cmp.Or(discounted(outputKey), half.Output),
	}
	if list.CachedInput != nil { // the two discounts add up only where the table says so
		batch.CachedInput = new(cmp.Or(discounted(cachedKey), min(*list.CachedInput, batch.Input)))
	}
	if !sameRates(batch, half) {
		list.Batch = &batch
	}
	return list
}

func sameRates(a, b budget.Price) bool {
	probes := []budget.Usage{
		{InputTokens: 1e6}, {InputTokens: 1e6, CachedTokens: 1e6}, {InputTokens: 1e6, CacheWriteTokens: 1e6},
		{OutputTokens: 1e6},
	}
	return !slices.ContainsFunc(probes, func(u budget.Usage) bool { return a.Cost(u) != b.Cost(u) })
}

// rate is the price of a million tokens, or zero if the entry has none.
func (e entry) rate(key string) budget.USD {
	perToken, _ := e[key].(float64)
	return budget.USD(math.Round(perToken*1e12)) * 1e6
}

func stated(rate budget.USD) *budget.USD {
	if rate == 0 {
		return nil
	}
	return &rate
}
