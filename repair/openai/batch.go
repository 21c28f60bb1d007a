package openai

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
)

// BatchWindow is how long a provider may take over a batch.
const BatchWindow = 24 * time.Hour

// BatchConfig tunes the tier [budget.Batch]. The zero value is ready to use.
type BatchConfig struct {
	// Gather is how long a batch collects calls. Zero means a minute.
	Gather budget.Duration `json:"gather,omitzero"`

	// Poll is the longest time between two questions after a batch. Zero means a minute.
	Poll budget.Duration `json:"poll,omitzero"`

	// Model is the name to use in batches, such as that of a batch deployment at Azure. Empty means [Config.Model].
	Model string `json:"model,omitzero"`

	// QueuedTokens is the provider's limit on the input of all unfinished batches. Zero means that it is learnt.
	QueuedTokens int64 `json:"queued_tokens,omitzero"`
}

// withBatches are the providers that take OpenAI's batches. A server that is not known may be one.
var withBatches = []*dialect{openAI, azure, groq, generic}

func (c Config) validateBatch(d *dialect) error {
	if c.Batch.Gather < 0 || c.Batch.Poll < 0 || c.Batch.QueuedTokens < 0 {
		return errors.New("batch.gather, batch.poll and batch.queued_tokens cannot be negative")
	}
	if c.Tier == budget.Batch && !slices.Contains(withBatches, d) {
		return fmt.Errorf("tier is batch, but %s has no batches that emend can use: "+
			"only OpenAI, Azure, Groq and servers with their protocol do", d.name)
	}
	return nil
}

// Batches is a [Model] as it is asked in its provider's batches. It writes and
// reads lines, and makes single requests of the provider. It never waits for a
// batch, and keeps nothing of one. It is safe for concurrent use.
type Batches struct {
	model *Model
	cfg   BatchConfig

	// baseURL is the URL before /files and /batches, and path is what each line is sent to.
	baseURL, path string

	// offBySchema has the modes that the provider refuses for a schema, by its hash.
	offBySchema *lru.Cache[uint64, feature]
}

func newBatches(m *Model, d *dialect) *Batches {
	if !slices.Contains(withBatches, d) {
		return nil
	}
	b := &Batches{model: m, cfg: m.cfg.Batch}
	b.cfg.Gather = cmp.Or(b.cfg.Gather, budget.Duration(time.Minute))
	b.cfg.Poll = cmp.Or(b.cfg.Poll, budget.Duration(time.Minute))
	b.cfg.Model = cmp.Or(b.cfg.Model, m.cfg.Model)
	b.baseURL, b.path = batchAddress(m.client.baseURL, d)
	b.offBySchema, _ = lru.New[uint64, feature](cacheSize) // fails only on a size below one
	return b
}

// Batches returns nil if the provider has none. It does not depend on the
// model's tier, since batches that are under way outlast a change of that.
func (m *Model) Batches() *Batches { return m.batches }

// Name is that of the model's profile.
func (b *Batches) Name() string { return b.model.cfg.Name }

// Endpoint is [Model.Endpoint].
func (b *Batches) Endpoint() string { return b.model.endpoint }

// Config returns the settings, with their defaults.
func (b *Batches) Config() BatchConfig { return b.cfg }

// Profile implements [repair.Model]. It has the price of batches.
func (b *Batches) Profile() repair.Profile {
	p := b.model.Profile()
	p.InBatch = true
	if p.Price != nil {
		p.Price = new(p.Price.At(budget.Batch))
	}
	return p
}

// Complete implements [repair.Model], and always fails: a call in a batch is made by [Batches.Line].
func (*Batches) Complete(context.Context, *repair.Request) (repair.Reply, error) {
	return repair.Reply{}, errors.New("openai: only a worker can make a call in a batch")
}
