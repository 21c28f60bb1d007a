package openai

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair/openai/internal/catalog"
)

// listedHosts are where the table's figures hold. A region's own host, or a gateway, has other prices.
var listedHosts = map[string]*dialect{
	"api.openai.com": openAI, "api.anthropic.com": anthropic, "generativelanguage.googleapis.com": gemini,
	"api.groq.com": groq, "api.mistral.ai": mistral, "api.deepseek.com": deepSeek, "api.x.ai": xAI,
}

// listedAt returns what the table says of a model at a host, or nil.
func listedAt(host, model string) *catalog.Model {
	provider := listedHosts[host]
	if hostedAt(host) == azure && strings.HasSuffix(host, ".com") { // each resource has a host of its own
		provider = azure
	}
	if provider == nil {
		return nil
	}
	return catalog.Find(provider.name, model)
}

// fillFromTable gives the config the figures that it leaves out.
func (m *Model) fillFromTable(host string) {
	m.listed = listedAt(host, m.cfg.Model)
	if m.listed == nil {
		return
	}
	m.cfg.ContextTokens = cmp.Or(m.cfg.ContextTokens, m.listed.Context)
	if m.cfg.Vision == nil && m.listed.Vision { // the table's silence is no denial, so the name then decides
		m.traits.vision = true
	}
	if m.cfg.Price != nil {
		return
	}
	if m.listed.Priority > 0 {
		m.priority = new(m.listed.Price.Times(m.listed.Priority))
	}
	switch tier := fmt.Sprint(cmp.Or(m.cfg.ExtraBody[tierField], "auto")); {
	case tier == "auto" || tier == "default" || tier == "flex":
		m.cfg.Price = &m.listed.Price
	case isPriority(tier):
		m.cfg.Price = m.priority
	}
}

func isPriority(tier string) bool { return tier == "priority" || tier == "fast" }

// servedPrice is the list price for a completion. An account can be set to serve every call at a dearer tier.
func (m *Model) servedPrice(answer *completion) *budget.Price {
	if m.cfg.Price != nil && m.priority != nil && isPriority(string(answer.Tier)) {
		return m.priority
	}
	return m.cfg.Price
}

// Terms are the ways in which a model's bill can be lowered, and where its price is from.
type Terms struct {
	// Tier is the discounted tier that calls ask for, if any. Cheaper are all that the model is known to have.
	Tier    budget.Tier
	Cheaper []budget.Tier

	// LacksFlex says that calls ask for flex, for which the built-in table gives the model no price.
	LacksFlex bool

	// CachesFrom is the fewest tokens that the provider's prompt cache takes, or zero if it has none.
	CachesFrom int64

	// PriceDate is the day of the built-in table, if the price is from there.
	PriceDate string
}

// Terms needs no call.
func (m *Model) Terms() Terms {
	d := m.learnt.Load().dialect
	terms := Terms{CachesFrom: cachesFrom(d)}
	if m.cfg.Tier == budget.Batch || m.batches != nil && d != generic {
		terms.Cheaper = append(terms.Cheaper, budget.Batch)
	}
	asksForFlex := m.cfg.Tier == budget.Flex
	hasFlex := asksForFlex
	if m.listed != nil {
		hasFlex = m.listed.Flex
	}
	terms.LacksFlex = asksForFlex && !hasFlex && !d.flexAtListPrice
	if hasFlex && !d.flexAtListPrice {
		terms.Cheaper = append(terms.Cheaper, budget.Flex)
	}
	if slices.Contains(terms.Cheaper, m.cfg.Tier) {
		terms.Tier = m.cfg.Tier
	}
	if m.hasListedPrice() {
		terms.PriceDate = catalog.Date()
	}
	return terms
}

func (m *Model) hasListedPrice() bool {
	return m.listed != nil && m.cfg.Price != nil && (m.cfg.Price == &m.listed.Price || m.cfg.Price == m.priority)
}
