package openai

import (
	"strings"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
)

const (
	// firstExtraOutput is reserved for thinking that is known to lie outside the cap, until replies show more.
	firstExtraOutput = 8192

	// These bound what one wrong report can make every later call reserve.
	maxExtraOutput = 128 << 10
	maxHiddenInput = 4096
	maxMarkup      = 20

	// minSample is the least bytes of prompt whose bill is more than the provider's framing and fees.
	minSample = 200
)

// learnt is what responses have shown of the server and the model.
type learnt struct {
	dialect *dialect

	// off has the features that no request may use.
	off feature

	// capIgnored says that the server wrote past max_tokens.
	capIgnored bool

	// reasoning says that the model spends output tokens on thinking.
	reasoning bool

	// cache is nil unless the model charges for writing to its prompt cache.
	cache *cacheStyle

	// hiddenInput is the tokens of a prompt that a gateway adds.
	hiddenInput int64

	// These are as in [repair.Profile].
	maxOutput     int64
	extraOutput   int64
	tokensPerByte float64
	price         *budget.Price
}

// assumptions are what stands until responses show otherwise.
func (m *Model) assumptions(d *dialect) *learnt {
	l := &learnt{dialect: d, reasoning: m.traits.reasoning, maxOutput: m.cfg.MaxOutput, price: m.cfg.Price}
	l.cache = cacheStyleOf(m.cfg.Model, d)
	if m.traits.refusesTemperature {
		l.off = temperature
	}
	if m.traits.uncappedReasoning {
		l.extraOutput = firstExtraOutput
	}
	return l
}

// learn applies change, which may be called more than once, to what is known.
func (m *Model) learn(change func(*learnt)) {
	for {
		old := m.learnt.Load()
		next := *old
		change(&next)
		if next == *old || m.learnt.CompareAndSwap(old, &next) {
			return
		}
	}
}

// observe learns from a completion what server this is, and where it broke the budget's worst case.
func (m *Model) observe(l *learnt, c *call, resp response, answer *completion, reply repair.Reply) {
	if l.dialect == generic {
		l.dialect = revealed(resp.header, answer)
	}
	if c.dialect == generic && int64(answer.Usage.Completion) > c.maxOutput {
		l.capIgnored = true
	}
	if reply.Usage.CacheWriteTokens > 0 && (l.dialect == openAI || l.dialect == azure) { // a deployment has any name
		l.cache = openAIBreakpoints
	}
	thinking := answer.thinking()
	if m.cfg.Reasoning == nil && showsReasoning(reply, thinking) {
		l.reasoning = true
	}
	if c.uses&anyMode != 0 && answeredInThinking(reply, thinking) {
		l.off |= anyMode
	}
	if price := m.servedPrice(answer); price != m.cfg.Price && price.Output > l.price.Output {
		l.price = price
	}
	l.observeOutput(c, answer.Usage, reply.Usage)
	if len(c.req.Images) == 0 {
		l.observeInput(c, reply.Usage.InputTokens)
	}
	if m.cfg.Price != nil && c.inputBytes() >= minSample {
		l.observeCost(reply.Usage)
	}
}

func showsReasoning(reply repair.Reply, thinking string) bool {
	spentOnNothing := reply.Cut && reply.Text == ""
	wroteThinking := thinking != "" || strings.HasPrefix(reply.Text, "<think>")
	return reply.Usage.ReasoningTokens > 0 || wroteThinking || spentOnNothing
}

// answeredInThinking reports a grammar that kept the model from closing its
// thinking, so that the server took the answer for it. Any mode would do the same.
func answeredInThinking(reply repair.Reply, thinking string) bool {
	return !reply.Cut && strings.TrimSpace(reply.Text) == "" && strings.ContainsAny(thinking, "{[")
}

// observeOutput reserves twice the most output that the cap has been seen to leave out.
func (l *learnt) observeOutput(c *call, reported usage, billed budget.Usage) {
	beyondCap := billed.OutputTokens - c.maxOutput
	// Thinking that is counted apart from the completion is capped apart too, except at Gemini.
	countedApart := reported.Completion > 0 && billed.OutputTokens > int64(reported.Completion) && c.dialect != gemini
	if beyondCap > 0 || countedApart || l.extraOutput > 0 {
		uncapped := max(beyondCap, billed.ReasoningTokens)
		l.extraOutput = max(l.extraOutput, min(2*uncapped, maxExtraOutput))
	}
}

func (l *learnt) observeInput(c *call, billed int64) {
	// More tokens than bytes were sent mean that a gateway adds a prompt of its own.
	if billed > c.mostInput() {
		if billed <= maxHiddenInput {
			l.hiddenInput = max(l.hiddenInput, billed)
		}
		return
	}
	if c.inputBytes() < minSample {
		return
	}
	forText := billed - l.hiddenInput
	if c.uses&toolMode != 0 {
		forText -= toolFraming
	}
	l.tokensPerByte = max(l.tokensPerByte, min(float64(forText)/float64(c.inputBytes()), 1))
}

// observeCost raises the price that calls are reserved at, when the provider charges more.
func (l *learnt) observeCost(billed budget.Usage) {
	expected := l.price.Cost(billed)
	if billed.InputTokens == 0 || billed.OutputTokens == 0 || expected == 0 {
		return
	}
	markup := billed.Cost().Float() / expected.Float()
	if markup <= 1.01 || markup > maxMarkup {
		return
	}
	l.price = new(l.price.Times(markup))
}
