package openai

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/internal/lazy"
)

// Statuses that net/http has no name for.
const (
	groqAtCapacity         = 498
	cloudflareUnknownError = 520
	cloudflareTimeout      = 524
	anthropicOverloaded    = 529
)

// gatewayGaveUp are the statuses of a gateway that passed the call on and then
// lost it. The provider behind it may well have finished and billed it.
var gatewayGaveUp = []int{
	http.StatusRequestTimeout, http.StatusBadGateway, http.StatusGatewayTimeout,
	cloudflareUnknownError, cloudflareTimeout,
}

// A sign names a failure that its status does not.
type sign struct {
	cause    string
	statuses []int
	says     func() *regexp.Regexp
}

func newSign(cause string, statuses []int, phrases ...string) sign {
	return sign{cause, statuses, lazy.Regexp(strings.Join(phrases, "|"))}
}

// signs are tried in order.
var signs = []sign{
	// This quotes the task's name and properties, which may read like any of the others.
	newSign(causeRejected, []int{400, 422}, `invalid (json )?schema`, `input_schema`),
	newSign(causeRateLimit, []int{402}, `in.flight.budget`),
	newSign(causeBusy, []int{500, 503},
		`context size has been exceeded`, `failed to find (a memory slot|free space in the kv cache)`,
		`no slot available`, `maximum pending requests`),
	newSign(causeForbidden, []int{400, 403}, `resource has been (temporarily )?blocked`, `location is not supported`),
	newSign(causeNoCredit, []int{400, 403, 429},
		`insufficient.(quota|balance|credit|funds)`, `credit.balance( is too low)?`, `spend(ing)?.limit`,
		`usage_limit_exceeded`, `api usage limits`, `billing_(hard_limit|not_active)`, `key limit exceeded`),
	newSign(causeTokenLimit, []int{413, 429}, `request too large`),
	newSign(causeDailyCap, []int{429}, `(requests|tokens|models)?.?per.?day`, `daily( \w+)?`),
	newSign(causeContentFilter, []int{400, 422, 451},
		`content.(filter|policy|management policy|exists risk)`, `responsibleai`, `invalid_prompt`,
		`moderation`, `was flagged`, `data_inspection_failed`),
	// A 403 is about the key or the account, whatever policy it cites, unless it blames the input.
	newSign(causeContentFilter, []int{403}, `input was flagged`, `requires moderation`),
	newSign(causeContextLength, []int{400, 413, 422, 500},
		`(maximum |available )?context.(length|size|window|limit)( is \d+)?`, `(prompt|input) (is )?too long`,
		`too_many_prompt_tokens`, `maximum (prompt|model) length`, `input token count`, `greater than max_model_len`,
		`reduce the length of the messages`, `string_above_max_length`, `tokens \+ .max_new_tokens`),
	newSign(causeOutputLimit, []int{400, 422},
		`max_(completion_)?tokens.{0,40}?(too large|less than|at most|valid range|exceed|> \d)`),
	newSign(causeBadKey, []int{400, 403},
		`(incorrect|invalid|missing).(x-)?api.?key`, `api.?key.(not valid|invalid|expired)`, `valid api key`),
	newSign(causeUnknownModel, []int{400, 422},
		`model_(not_found|decommissioned)`, `(invalid|unknown).model`, `not a valid model`,
		`model( \S+)? (does )?not (exist|found)`),
	newSign(causeRateLimit, nil, `rate.limit`), // an error with no status at all
}

// A reading is a complaint about one call, in which the provider's own words can be told from quotations.
type reading struct {
	labels, messages string

	// sent is the request's text, by [lettersOf].
	sent func() string
}

func (c *call) newReading(said complaint) reading {
	return reading{
		labels:   forMatching(said.labels),
		messages: forMatching(said.messages),
		sent: sync.OnceValue(func() string {
			var all strings.Builder
			for _, message := range c.req.Messages {
				all.WriteString(lettersOf(message.Text))
			}
			return all.String()
		}),
	}
}

// lettersOf keeps the letters and digits of text, in lower case, which quoting and wrapping leave alone.
func lettersOf(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, text)
}

// ownPhrase returns the first match of pattern in the messages that the request did not hold too, or "".
func (r reading) ownPhrase(pattern *regexp.Regexp) string {
	const mostTried = 8
	for _, phrase := range pattern.FindAllString(r.messages, mostTried) {
		if !strings.Contains(r.sent(), lettersOf(phrase)) {
			return phrase
		}
	}
	return ""
}

// signCause goes by codes and types, and only then by what the messages say. It is "" when there is no sign.
func (r reading) signCause(signs []sign, status int) string {
	applies := func(s sign) bool { return status == 0 || slices.Contains(s.statuses, status) }
	for _, s := range signs {
		if applies(s) && s.says().MatchString(r.labels) {
			return s.cause
		}
	}
	for _, s := range signs {
		if applies(s) && r.ownPhrase(s.says()) != "" {
			return s.cause
		}
	}
	return ""
}

// classify names an error response, or an error inside a successful one.
func (c *call) classify(resp response, said complaint) *failure {
	status := resp.status
	if resp.ok() {
		status = said.status
	}
	r := c.newReading(said)
	wait := cmp.Or(retryAfter(resp.header), duration(said.retryDelay, time.Second), statedWait(r.ownPhrase(statesWait())))
	cause := cmp.Or(c.flexCause(status, r), r.signCause(signs, status))
	if cause == "" {
		cause = c.plainCause(resp, status, wait, r)
	}

	f := newFailure(cause, cmp.Or(said.message(), http.StatusText(resp.status)))
	f.words = said.words()
	f.Unconfirmed = slices.Contains(gatewayGaveUp, resp.status) || resp.ok() && cause == causeServerError
	switch {
	case f.Fault == repair.TooLarge:
		f.FitOutput = c.fitOutput(cause, f.words)
	case cause != causeDailyCap || wait > time.Minute: // Gemini names seconds even when the day's quota is gone
		f.RetryAfter = wait
	}
	return f
}

// plainCause names a failure that shows no sign.
func (c *call) plainCause(resp response, status int, wait time.Duration, r reading) string {
	cause := causeOfStatus(status)
	limited := cause == causeRateLimit
	azureTokens := c.dialect == azure || strings.Contains(r.messages, "token rate limit")
	worthRetry := resp.ok() || resp.header.Get("X-Should-Retry") == "true"
	switch {
	case limited && wait == day && azureTokens:
		return causeTokenLimit // Azure's way to say that no minute is long enough
	case limited && wait == 0 && c.dialect == anthropic:
		return causeNoCredit // its rate limits always come with a wait
	case cause == causeRejected && worthRetry:
		return causeServerError
	}
	return cause
}

func causeOfStatus(status int) string {
	switch status {
	case http.StatusTooManyRequests:
		return causeRateLimit
	case http.StatusUnauthorized:
		return causeBadKey
	case http.StatusPaymentRequired:
		return causeNoCredit
	case http.StatusForbidden, http.StatusProxyAuthRequired:
		return causeForbidden
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusGone:
		return causeUnknownModel
	case http.StatusRequestEntityTooLarge:
		return causeRequestTooLarge
	case http.StatusServiceUnavailable, groqAtCapacity, anthropicOverloaded:
		return causeOverloaded
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusFailedDependency, http.StatusTooEarly:
		return causeServerError
	}
	switch status / 100 {
	case 3:
		return causeRedirect
	case 4:
		return causeRejected
	}
	return causeServerError
}
