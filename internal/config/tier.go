package config

import (
	"fmt"
	"slices"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair/openai"
)

// SetTier has all models called in a tier. The empty one changes nothing.
func (c *Config) SetTier(tier budget.Tier) error {
	if tier == "" {
		return nil
	}
	if tier != budget.Standard && !tier.Discounted() {
		return fmt.Errorf("%q is no tier; want standard, flex or batch", tier)
	}
	for i := range c.Models {
		c.Models[i].Tier = tier
	}
	return nil
}

// UsesBatches reports whether any model is called in its provider's batches.
func (c *Config) UsesBatches() bool {
	return slices.ContainsFunc(c.Models, func(m Model) bool { return m.Tier == budget.Batch })
}

// BatchesAt returns the batches of the model with a name, or nil unless it is
// reached at the given [openai.Model.Endpoint], and so with the same key.
func (c *Config) BatchesAt(name, endpoint string) *openai.Batches {
	own := *c
	own.Models = slices.Clone(c.Models)
	own.Prefer(name)
	own.Models[0].Batch.Poll = budget.Duration(time.Second) // someone is waiting
	client, err := own.newClient(0)
	if err != nil || client.Endpoint() != endpoint {
		return nil
	}
	return client.Batches()
}
