// Package openai calls a model through the chat completions protocol, in the
// dialect of each provider that speaks it.
//
// A [Model] makes one call and names its failure as a [repair.CallError]. It
// never waits, and asks again only when the provider refused a feature of the
// request that it can do without.
package openai

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai/internal/catalog"
)

const (
	// reasoningOutputCap leaves room for thinking, which counts as output.
	reasoningOutputCap = 16384

	// cacheSize bounds what is kept for formats, which inline tasks make without end.
	cacheSize = 1024
)

// Model is one model at one endpoint. It is safe for concurrent use.
type Model struct {
	cfg      Config // without its secrets
	traits   traits
	endpoint string
	hosted   bool
	client   *client
	keys     *keySource
	secrets  secrets
	batches  *Batches
	plans    *lru.Cache[planKey, *plan]

	// listed is nil unless the table has the model, and priority is nil unless the price is the table's.
	listed   *catalog.Model
	priority *budget.Price

	// learnt is replaced whole, by [Model.learn].
	learnt atomic.Pointer[learnt]

	// offByFormat has the modes that the provider refuses for one schema.
	offByFormat *lru.Cache[*repair.Format, feature]
}

// New checks cfg and returns its model. It opens no connection and no file.
func New(cfg Config) (*Model, error) {
	cfg = cfg.withDefaults()
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	base, err := parseBase(cfg.BaseURL)
	if err != nil {
		return nil, err
	}
	d, err := findDialect(cfg.Dialect, base)
	if err != nil {
		return nil, err
	}
	if err := cfg.checkFlex(d); err != nil {
		return nil, err
	}
	if err := cfg.validateBatch(d); err != nil {
		return nil, err
	}
	d.complete(base, cfg.Model)

	m := &Model{
		cfg:     cfg.withoutSecrets(),
		traits:  traitsOf(cfg, d),
		hosted:  hostedAt(base.Hostname()) != nil,
		client:  newClient(cfg, base),
		keys:    &keySource{fixed: cfg.APIKey, path: cfg.APIKeyFile, azure: d == azure},
		secrets: findSecrets(cfg.Headers, base).with(minKey, cfg.APIKey),
	}
	m.fillFromTable(base.Hostname())
	if m.lacksContextSize(d) {
		return nil, errors.New("context_tokens is required, since Ollama cuts a long prompt in silence: " +
			causes[causeNoContextSize].cure)
	}
	m.cfg.ExtraBody = maps.Clone(cfg.ExtraBody)
	m.endpoint = m.secrets.scrub(endpointName(cfg, base))
	m.plans, _ = lru.New[planKey, *plan](cacheSize) // fails only on a size below one
	m.offByFormat, _ = lru.New[*repair.Format, feature](cacheSize)
	m.learnt.Store(m.assumptions(d))
	m.batches = newBatches(m, d)
	return m, nil
}

// endpointName goes by a key file's path, so that the name outlasts each token in it.
func endpointName(cfg Config, base *url.URL) string {
	keyHash := sha256.Sum256([]byte(cmp.Or(cfg.APIKeyFile, cfg.APIKey)))
	name := fmt.Sprintf("%s://%s%s %s %x", base.Scheme, base.Host, base.EscapedPath(), cfg.Model, keyHash[:4])
	if cfg.Tier == budget.Flex { // so that the standard tier can stand in while flex is held
		name += " flex"
	}
	return name
}

// Profile implements [repair.Model]. It changes as responses show what the server does.
func (m *Model) Profile() repair.Profile {
	l := m.learnt.Load()
	modes := l.dialect.modesFrom(m.cfg.Mode)
	p := repair.Profile{
		Name:          m.cfg.Name,
		ID:            m.cfg.Model,
		Price:         l.price,
		MaxOutput:     l.maxOutput,
		ContextTokens: m.cfg.ContextTokens,
		Framing:       l.dialect.framing + l.hiddenInput,
		SchemaTwice:   slices.Contains(modes, Schema) && !l.dialect.schemaIsFree,
		ChoiceTwice:   l.dialect.triesLabels(m.cfg.Mode),
		ExtraOutput:   l.extraOutput,
		TokensPerByte: l.tokensPerByte,
		Deferred:      m.cfg.Tier == budget.Flex && !l.dialect.flexAtListPrice,

		OpenAIVocabulary: m.traits.openAIVocabulary,
		Vision:           m.traits.vision,
		ImageTokens:      m.traits.imageTokens,
	}
	if slices.Contains(modes, Tool) {
		p.Framing += toolFraming
		p.SchemaTwice = true
	}
	if l.reasoning && !m.traits.uncappedReasoning {
		p.OutputCap = reasoningOutputCap
	}
	if p.MaxOutput > 0 {
		p.OutputCap = min(cmp.Or(p.OutputCap, repair.DefaultOutputCap), p.MaxOutput)
	}
	return p
}

// Complete implements [repair.Model]. When ctx ends, the error wraps ctx.Err(),
// and also a [*repair.CallError] if the request had gone out.
func (m *Model) Complete(ctx context.Context, req *repair.Request) (repair.Reply, error) {
	if len(req.Messages) == 0 || req.MaxOutput <= 0 {
		return repair.Reply{}, errors.New("openai: a request needs messages and an output cap above zero")
	}
	key, err := m.keys.current()
	if err != nil {
		return repair.Reply{}, &newFailure(causeBadKey, err.Error()).CallError
	}
	reply, err := m.stepDown(ctx, key, req)
	if fail, ok := errors.AsType[*failure](err); ok {
		fail.Detail = m.secrets.detail(fail.Detail, key.secret)
		return repair.Reply{}, &fail.CallError
	}
	return reply, err
}

// stepDown makes the call, and again without each feature that the provider
// refuses. Each turn drops a feature that was in use, so the loop ends.
func (m *Model) stepDown(ctx context.Context, key credential, req *repair.Request) (repair.Reply, error) {
	var dropped refusal
	for {
		c := m.prepare(req, dropped)
		if fail := m.admit(c); fail != nil {
			return repair.Reply{}, fail
		}
		resp, err := m.client.post(ctx, req, key, c.chat())
		if err != nil {
			return repair.Reply{}, err
		}
		reply, fail := m.read(c, resp)
		if fail == nil {
			m.remember(req.Format, dropped)
			reply.Sent = c.changedMessages()
			return reply, nil
		}
		refused := c.refused(fail)
		if refused == (refusal{}) {
			return repair.Reply{}, fail
		}
		dropped.always |= refused.always
		dropped.forFormat |= refused.forFormat
	}
}

// read turns a response into a reply or a failure, and learns from it.
func (m *Model) read(c *call, resp response) (repair.Reply, *failure) {
	answer, malformed := resp.completion()
	return m.readCompletion(c, resp, answer, malformed)
}

// readCompletion is apart from the decoding, which goes deep, so that a job's stack need not grow for both.
func (m *Model) readCompletion(c *call, resp response, answer *completion, malformed error) (repair.Reply, *failure) {
	quota := readQuota(resp.header, c.dialect)
	reply, fail := c.read(resp, answer, malformed)
	if fail == nil {
		m.learn(func(l *learnt) { m.observe(l, c, resp, answer, reply) })
		fail = m.checkWindow(c, int64(answer.Usage.Prompt), reply.Usage)
	}
	if fail != nil {
		if fail.Cause == causeOutputLimit && fail.FitOutput > 0 {
			m.learn(func(l *learnt) { l.maxOutput = fail.FitOutput })
		}
		fail.Status = resp.status
		fail.Quota = quota
		return repair.Reply{}, fail
	}
	if l := m.learnt.Load(); l.reasoning && reply.Usage.OutputTokens == 0 {
		// The text is no guide to what the thinking cost.
		reply.Usage.OutputTokens = c.maxOutput + l.extraOutput
		reply.Usage.Estimated = true
	}
	reply.Model = m.cfg.Name
	reply.Price = m.servedPrice(answer)
	reply.Quota = quota
	return reply, nil
}

// NeedsKey reports whether the host is a known provider that takes no call without a key.
func (m *Model) NeedsKey() bool { return m.hosted }

// CheckKeyFile says why [Config.APIKeyFile], if it is set, gives no key.
func (m *Model) CheckKeyFile() error {
	_, err := m.keys.current()
	return err
}

// Endpoint names the rate limit that the model shares with others: its base
// URL without secrets, its model and a short hash of its key or key file's path.
func (m *Model) Endpoint() string { return m.endpoint }

// CountsCap reports whether the provider counts a call's output cap against its token limit.
func (m *Model) CountsCap() bool { return m.learnt.Load().dialect.countsCap }

// Close closes the connections that are not in use.
func (m *Model) Close() { m.client.http.CloseIdleConnections() }

// Format prints the model's name alone, whatever the verb.
func (m *Model) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "openai.Model("+m.cfg.Name+")") }
