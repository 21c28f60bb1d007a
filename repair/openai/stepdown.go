package openai

import (
	"net/http"
	"strings"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/internal/lazy"
)

// A feature is a set of the parts of a request that a provider may refuse.
type feature uint32

const (
	maxTokens feature = 1 << iota
	maxCompletionTokens
	temperature
	systemRole
	schemaMode
	toolMode
	objectMode
	logProbs
	flexTier
	cacheKey
	cacheMarks

	eitherCap = maxTokens | maxCompletionTokens
	anyMode   = schemaMode | toolMode | objectMode
)

// A refusal is what a provider will not take: from anyone, or with one format's schema.
type refusal struct{ always, forFormat feature }

var (
	saysUnsupported = lazy.Regexp(`unsupported|(not|n't) (be )?(support|permit|allow|accept|enable|both)|` +
		`unknown|unrecogni[sz]ed|unexpected|extra_forbidden|deprecated|same time|instead|` +
		`only .{0,40}(allowed|supported)|only be|must be (set to )?1\b`)
	namesSystemRole = lazy.Regexp(`'system'|system (role|message|prompt)|developer instruction`)
	namesFormat     = lazy.Regexp(`response.format|json.?(object|mode)|schema|grammar|structured.output|guided`)
	namesTool       = lazy.Regexp(`tool|function|schema`)
	blamesSchema    = lazy.Regexp(
		`invalid (json )?schema|input_schema|grammar|schema conversion|keyword|in context`)
	blamesModel = lazy.Regexp(`model|unavailable|no endpoints|response_format\.type|extra_forbidden|` +
		`tool.choice|forced tool|(unknown|unrecogni[sz]ed|unsupported) (field|name|param|request)|` +
		`(response_format|json_schema)\W+is not supported`)
)

// refused returns the feature of c that f complains of, if any.
func (c *call) refused(f *failure) refusal {
	if c.namesLogProbs(f) {
		return refusal{always: logProbs}
	}
	if hint := c.refusedCacheHint(f); hint != 0 {
		return refusal{always: hint}
	}
	named := c.namedRefusal(f)
	isVague := c.noHostTakesIt(f) || f.Fault == repair.Rejected && named == refusal{}
	failsOnFormat := f.Status == http.StatusInternalServerError && namesFormat().MatchString(f.words)
	if (isVague || failsOnFormat) && c.risksSchema() {
		return refusal{forFormat: schemaMode}
	}
	if isVague && c.uses&logProbs != 0 { // they are what a job can best do without
		return refusal{always: logProbs}
	}
	return named
}

// risksSchema reports whether c sends a schema to a server that is not known to take one.
func (c *call) risksSchema() bool { return c.dialect == generic && c.uses&schemaMode != 0 }

func (c *call) noHostTakesIt(f *failure) bool {
	isNotFound := c.dialect == openRouter && f.Status == http.StatusNotFound
	return isNotFound && strings.Contains(f.words, "requested parameters")
}

func (c *call) namedRefusal(f *failure) refusal {
	mode := c.uses & anyMode
	switch {
	case c.noHostTakesIt(f):
		return refusal{always: mode}
	case f.Status == http.StatusInternalServerError && blamesSchema().MatchString(f.words):
		return refusal{forFormat: mode &^ objectMode} // a local server that cannot make a grammar
	case f.Fault != repair.Rejected:
		return refusal{}
	}

	names := namesFormat
	if mode == toolMode {
		names = namesTool
	}
	// A complaint about the schema comes first: it may quote a property named temperature.
	if mode&^objectMode != 0 && blamesSchema().MatchString(f.words) {
		return refusal{forFormat: mode}
	}
	if field := c.refusedField(f.words); field != 0 {
		return refusal{always: field}
	}
	switch {
	case !names().MatchString(f.words):
		return refusal{}
	case mode == objectMode || blamesModel().MatchString(f.words):
		return refusal{always: mode}
	}
	return refusal{forFormat: mode}
}

func (c *call) refusedField(words string) feature {
	if !saysUnsupported().MatchString(words) {
		return 0
	}
	// A call never goes out without a cap, so the last field for it cannot be dropped.
	spareCap := c.off&eitherCap == 0
	switch {
	case spareCap && c.uses&maxTokens != 0 && strings.Contains(words, "max_tokens"):
		return maxTokens
	case spareCap && c.uses&maxCompletionTokens != 0 && strings.Contains(words, "max_completion_tokens"):
		return maxCompletionTokens
	case c.uses&temperature != 0 && strings.Contains(words, "temperature"):
		return temperature
	case c.uses&systemRole != 0 && namesSystemRole().MatchString(words):
		return systemRole
	}
	return 0
}

// remember keeps a step down once a reply has shown that it was the cure. An
// error that merely quotes a document thus changes nothing for other jobs.
func (m *Model) remember(format *repair.Format, r refusal) {
	if r.always != 0 {
		m.learn(func(l *learnt) {
			l.off |= r.always
			if l.off&eitherCap == eitherCap { // two calls in flight learnt opposite things
				l.off &^= r.always & eitherCap
			}
		})
	}
	if r.forFormat != 0 {
		known, _ := m.offByFormat.Peek(format)
		m.offByFormat.Add(format, known|r.forFormat)
	}
}
