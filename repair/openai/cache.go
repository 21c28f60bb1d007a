package openai

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/emend/emend/repair"
)

const (
	promptCacheKey = "prompt_cache_key"

	// minCachedBytes is below the size of any prefix that a provider caches, which is 512 tokens at least.
	minCachedBytes = 1024
)

// A cacheStyle is how a model that charges for writing to its prompt cache is told what to write.
type cacheStyle struct {
	// body is added to every request, and mark to the last part of the prefix that is worth writing.
	body, mark object

	// life is how long a prefix that nobody reads is kept.
	life time.Duration
}

var (
	// Left alone, these models write each request to its end, which no other job will read.
	openAIBreakpoints = &cacheStyle{
		body: object{"prompt_cache_options": object{"mode": "explicit"}},
		mark: object{"prompt_cache_breakpoint": object{"mode": "explicit"}},
		life: 30 * time.Minute,
	}

	// These cache nothing that is not marked.
	claudeBreakpoints = &cacheStyle{
		mark: object{"cache_control": object{"type": "ephemeral"}},
		life: 5 * time.Minute,
	}
)

var (
	takesBreakpoints = regexp.MustCompile(`(?i)(^|[/:])gpt-(5\.([6-9]|\d\d)|[6-9])`)

	namesCacheKey   = regexp.MustCompile(`prompt_cache_key|session_id`)
	namesCacheMarks = regexp.MustCompile(`prompt_cache_(options|breakpoint)|cache_control`)
)

// cacheStyleOf goes by the model's name. It is nil for a model that caches by itself at no charge, or not at all.
func cacheStyleOf(model string, d *dialect) *cacheStyle {
	switch {
	case d == openRouter && strings.HasPrefix(model, "anthropic/"):
		return claudeBreakpoints
	case takesBreakpoints.MatchString(model) && slices.Contains([]*dialect{openAI, azure, openRouter, generic}, d):
		return openAIBreakpoints
	}
	return nil
}

// cachesFrom is the fewest tokens that a provider's models are sure to cache, or zero.
func cachesFrom(d *dialect) int64 {
	switch d {
	case anthropic: // whose compatible endpoint has no cache
		return 0
	case gemini:
		return 4096
	}
	return 1024
}

// cacheFields returns what the plan's requests have in their body for the prompt cache.
func (p *plan) cacheFields() object {
	var fields object
	if p.cache != nil && p.off&cacheMarks == 0 {
		p.uses |= cacheMarks
		fields = p.cache.body
	}
	keyField := p.dialect.cacheKeyField
	if keyField == "" && p.cache == openAIBreakpoints { // a gateway to such a model
		keyField = promptCacheKey
	}
	if keyField != "" && p.off&cacheKey == 0 {
		p.uses |= cacheKey
		fields = merged(fields, object{keyField: p.prefixName()})
	}
	return fields
}

// cacheHeader returns what the plan's requests have in their header for the prompt cache, or nil.
func (p *plan) cacheHeader() http.Header {
	if p.dialect.cacheKeyHeader == "" {
		return nil
	}
	return http.Header{p.dialect.cacheKeyHeader: {p.prefixName()}}
}

// prefixName is the same for a task's calls on every worker. It owes nothing to a job.
func (p *plan) prefixName() string {
	sum := sha256.Sum256(slices.Concat([]byte(p.prompt), encode(p.format)))
	return fmt.Sprintf("emend-%x", sum[:8])
}

// cacheEnd returns the index of the turn after which the shared prefix is to be cached, or -1 if it is not worth that.
func (c *call) cacheEnd() int {
	if c.uses&cacheMarks == 0 || c.uses&systemRole == 0 {
		return -1
	}
	end := min(max(c.req.Shared, 1), len(c.turns)) - 1
	for end > 0 && c.turns[end].Role == repair.Assistant { // where a mark is ignored
		end--
	}
	size := c.schemaBytes
	for _, t := range c.turns[:end+1] {
		size += len(t.Text)
	}
	if size < minCachedBytes || c.comesRarely(time.Now()) {
		return -1
	}
	return end
}

// comesRarely notes a call, and reports whether what the one before it wrote has expired unread. The next
// call is then likely to be as late, and a write would be paid for in vain.
func (p *plan) comesRarely(now time.Time) bool {
	last := p.lastCall.Swap(&now)
	return last != nil && now.Sub(*last) > p.cache.life
}

// markedMessages is the turns with a mark on the one at end, which go-openai's types have no place for.
func (c *call) markedMessages(end int) member {
	messages := make([]any, len(c.turns))
	for i, t := range c.turns {
		messages[i] = t.chatMessage()
	}
	part := merged(object{"type": "text", "text": c.turns[end].Text}, c.cache.mark)
	messages[end] = object{"role": c.turns[end].Role, "content": []object{part}}
	return member{"messages", encode(messages)}
}

// refusedCacheHint returns the hint for the prompt cache that f complains of, if any.
func (c *call) refusedCacheHint(f *failure) feature {
	var named feature
	if namesCacheKey.MatchString(f.words) {
		named |= cacheKey
	}
	if namesCacheMarks.MatchString(f.words) {
		named |= cacheMarks
	}
	if f.Fault != repair.Rejected {
		return 0
	}
	return named & c.uses
}
