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
	"fmt"
	"io"
	"maps"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/emend/emend/repair"
)

const (
	// reasoningOutputCap leaves room for thinking, which counts as output.
	reasoningOutputCap = 16384

	// cacheSize bounds what is kept for formats, which inline tasks make without end.
	cacheSize = 1024

	// maxHiddenInput is the most added input that is put down to a gateway's
	// own prompt. More is taken for a wrong report.
	maxHiddenInput = 4096
)

// Model is one model at one endpoint. It is safe for concurrent use.
type Model struct {
	cfg       Config
	endpoint  string
	hosted    bool
	reasoning bool
	client    *client
	plans     *lru.Cache[planKey, *plan]

	// The rest is learnt from responses.
	dialect     atomic.Pointer[dialect]
	off         atomic.Uint32 // features that no request may use
	offByFormat *lru.Cache[*repair.Format, feature]
	capIgnored  atomic.Bool
	maxOutput   atomic.Int64
	hiddenInput atomic.Int64
	longestRead atomic.Int64 // of the prompts that Ollama has reported
}

// New checks cfg and returns its model. It opens no connection.
func New(cfg Config) (*Model, error) {
	cfg = cfg.withDefaults()
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	if _, err := json.Marshal(cfg.ExtraBody); err != nil {
		return nil, fmt.Errorf("extra_body: %w", err)
	}
	base, err := parseBase(cfg.BaseURL)
	if err != nil {
		return nil, err
	}
	d, err := findDialect(cfg.Dialect, base)
	if err != nil {
		return nil, err
	}
	d.complete(base, cfg.Model)

	keyHash := sha256.Sum256([]byte(cfg.APIKey))
	m := &Model{
		endpoint: fmt.Sprintf("%s://%s%s %s %x", base.Scheme, base.Host, base.EscapedPath(), cfg.Model, keyHash[:4]),
		hosted:   hostedAt(base.Hostname()) != nil,
		client:   newClient(cfg, base, d),
	}
	m.endpoint = m.client.scrub(m.endpoint)
	cfg.APIKey, cfg.BaseURL, cfg.Headers, cfg.ExtraBody = "", "", nil, maps.Clone(cfg.ExtraBody)
	m.cfg = cfg
	m.plans, _ = lru.New[planKey, *plan](cacheSize) // fails only on a size below one
	m.offByFormat, _ = lru.New[*repair.Format, feature](cacheSize)
	m.dialect.Store(d)
	m.maxOutput.Store(cfg.MaxOutput)

	byOpenAI := openAIReasoners.MatchString(cfg.Model)
	m.reasoning = *cmp.Or(cfg.Reasoning, new(byOpenAI || otherReasoners.MatchString(cfg.Model)))
	if m.reasoning && (byOpenAI || d == openAI || d == azure) {
		m.off.Store(uint32(temperature))
	}
	return m, nil
}

// Profile implements [repair.Model]. It changes as responses show what the server does.
func (m *Model) Profile() repair.Profile {
	d := m.dialect.Load()
	p := repair.Profile{
		Name: m.cfg.Name, Price: m.cfg.Price,
		MaxOutput: m.maxOutput.Load(), Framing: d.framing + m.hiddenInput.Load(),
	}
	if m.reasoning {
		p.OutputCap = reasoningOutputCap
	}
	if p.MaxOutput > 0 {
		p.OutputCap = min(cmp.Or(p.OutputCap, repair.DefaultOutputCap), p.MaxOutput)
	}
	switch m.bestMode(d) {
	case Tool:
		p.Framing += toolFraming // the schema itself takes the place of Format.Shown
	case Schema:
		p.SchemaTwice = !d.steers
	}
	return p
}

// Complete implements [repair.Model]. When ctx ends, the error wraps ctx.Err(),
// and also a [*repair.CallError] if the request had gone out.
func (m *Model) Complete(ctx context.Context, req *repair.Request) (repair.Reply, error) {
	if err := m.admit(req); err != nil {
		return repair.Reply{}, err
	}
	var dropped refusal
	for {
		c := m.prepare(req, dropped)
		resp, err := m.client.post(ctx, c.body())
		if err != nil {
			return repair.Reply{}, err
		}
		reply, fail := m.read(&c, resp)
		resp.release()
		if fail == nil {
			m.remember(req.Format, dropped)
			return reply, nil
		}
		// Each turn drops a feature that was in use, so the loop ends.
		next := c.refused(fail)
		if next == (refusal{}) {
			return repair.Reply{}, m.report(fail)
		}
		dropped = refusal{dropped.always | next.always, dropped.forFormat | next.forFormat}
	}
}

// read turns a response into a reply or a failure, and learns from it.
func (m *Model) read(c *call, resp response) (repair.Reply, *failure) {
	quota := readQuota(resp.header, c.dialect)
	reply, answer, fail := c.read(resp)
	if answer != nil {
		m.observe(c, resp, answer)
		fail = m.checkWindow(c, reply.Usage)
	}
	if fail != nil {
		fail.Status, fail.Quota = resp.status, quota
		return repair.Reply{}, fail
	}
	reply.Model, reply.Price, reply.Quota = m.cfg.Name, m.cfg.Price, quota
	return reply, nil
}

// observe learns what server this is, and where it broke the budget's worst case.
func (m *Model) observe(c *call, resp response, answer *completion) {
	if c.dialect == generic {
		m.dialect.CompareAndSwap(generic, revealed(resp.header, answer))
		if int64(answer.Usage.Completion) > c.maxOutput {
			m.capIgnored.Store(true)
		}
	}
	// More tokens than bytes were sent mean that a gateway adds a prompt of its own.
	billed := int64(answer.Usage.Prompt)
	if billed <= maxHiddenInput && billed > textBytes(c.turns)+int64(len(c.head))+m.Profile().Framing {
		m.hiddenInput.Store(billed)
	}
}

// report makes a failure fit to leave the package.
func (m *Model) report(f *failure) error {
	if f.Cause == causeOutputLimit && f.FitOutput > 0 {
		m.maxOutput.Store(f.FitOutput)
	}
	f.Detail = m.client.detail(f.Detail)
	return &f.CallError
}

// NeedsKey reports whether the host is a known provider that takes no call without a key.
func (m *Model) NeedsKey() bool { return m.hosted }

// Endpoint names the rate limit that the model shares with others: its base
// URL without secrets, its model and a short hash of its key.
func (m *Model) Endpoint() string { return m.endpoint }

// CountsCap reports whether the provider counts a call's output cap against its token limit.
func (m *Model) CountsCap() bool { return m.dialect.Load().countsCap }

// Close closes the connections that are not in use.
func (m *Model) Close() { m.client.http.CloseIdleConnections() }

// Format prints the model's name alone, whatever the verb.
func (m *Model) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "openai.Model("+m.cfg.Name+")") }
