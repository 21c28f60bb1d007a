package openai

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/emend/emend/repair"
)

// The values of [repair.CallError.Cause].
const (
	causeRateLimit        = "rate_limit"
	causeServerError      = "server_error"
	causeOverloaded       = "overloaded"
	causeBadResponse      = "bad_response"
	causeUnreachable      = "unreachable"
	causeConnectionLost   = "connection_lost"
	causeTimeout          = "timeout"
	causeCancelled        = "cancelled"
	causeBadKey           = "bad_key"
	causeForbidden        = "forbidden"
	causeUnknownModel     = "unknown_model"
	causeNoCredit         = "no_credit"
	causeDailyCap         = "daily_cap"
	causeRedirect         = "redirect"
	causeTLS              = "tls"
	causeContextLength    = "context_length"
	causeTokenLimit       = "token_limit"
	causeOutputLimit      = "output_limit"
	causeRequestTooLarge  = "request_too_large"
	causeResponseTooLarge = "response_too_large"
	causeInputCut         = "input_cut"
	causeContentFilter    = "content_filter"
	causeRefusal          = "refusal"
	causeRejected         = "rejected"
)

var causes = map[string]struct {
	fault repair.Fault
	cure  string
}{
	causeRateLimit:        {repair.Limited, ""},
	causeServerError:      {repair.Down, ""},
	causeOverloaded:       {repair.Down, ""},
	causeConnectionLost:   {repair.Down, ""},
	causeBadResponse:      {repair.Down, "check that base_url is the API's address, which usually ends in /v1"},
	causeUnreachable:      {repair.Down, "check base_url, the network, and that the server is running"},
	causeTimeout:          {repair.Down, "raise call_timeout if the model is merely slow"},
	causeBadKey:           {repair.Blocked, "set a valid key in the variable that api_key_env names (OPENAI_API_KEY by default)"},
	causeForbidden:        {repair.Blocked, "check that the key may use this model, from this network"},
	causeUnknownModel:     {repair.Blocked, "check the model's name, and base_url, which usually ends in /v1"},
	causeNoCredit:         {repair.Blocked, "add credit or raise the spend limit at the provider"},
	causeDailyCap:         {repair.Blocked, "wait for the provider's daily limit to reset, or raise it"},
	causeRedirect:         {repair.Blocked, "set base_url to the final address; the key is not sent on to another"},
	causeTLS:              {repair.Blocked, "check the scheme of base_url, or trust the server's certificate with SSL_CERT_FILE"},
	causeContextLength:    {repair.TooLarge, "shorten the input, or use a model with a larger context"},
	causeTokenLimit:       {repair.TooLarge, "one request is above the per-minute token limit; shorten it or raise the limit"},
	causeOutputLimit:      {repair.TooLarge, "set the model's max_output_tokens to what it takes"},
	causeRequestTooLarge:  {repair.TooLarge, "shorten the input"},
	causeResponseTooLarge: {repair.TooLarge, ""},
	causeInputCut:         {repair.TooLarge, "raise OLLAMA_CONTEXT_LENGTH on the server, and set context_tokens to match"},
	causeContentFilter:    {repair.Refused, ""},
	causeRefusal:          {repair.Refused, ""},
	causeRejected:         {repair.Rejected, "check the model's dialect, structured and extra_body settings"},
}

// A failure is a [repair.CallError] whose Detail is not yet scrubbed.
type failure struct {
	repair.CallError

	// words is what the provider said, for matching.
	words string
}

func newFailure(cause, detail string) *failure {
	kind := causes[cause]
	return &failure{CallError: repair.CallError{Fault: kind.fault, Cause: cause, Cure: kind.cure, Detail: detail}}
}

// signs name the failures that a status does not. The first match wins.
var signs = []struct {
	cause    string
	statuses []int
	says     *regexp.Regexp
}{
	// This quotes the task's name and properties, which may read like any of the others.
	{causeRejected, []int{400, 422}, regexp.MustCompile(`invalid (json )?schema|input_schema`)},
	{causeNoCredit, []int{400, 403, 429}, regexp.MustCompile(`insufficient.(quota|balance|credit|funds)|credit.balance|` +
		`spend(ing)?.limit|usage_limit_exceeded|api usage limits|billing_(hard_limit|not_active)|key limit exceeded`)},
	{causeTokenLimit, []int{413, 429}, regexp.MustCompile(`request too large`)},
	{causeDailyCap, []int{429}, regexp.MustCompile(`per.?day|daily`)},
	{causeContentFilter, []int{400, 403, 422, 451}, regexp.MustCompile(`content.(filter|policy|management policy|exists risk)|` +
		`responsibleai|invalid_prompt|moderation|was flagged|data_inspection_failed`)},
	{causeContextLength, []int{400, 413, 422, 500}, regexp.MustCompile(`context.(length|size|window|limit)|` +
		`(prompt|input) (is )?too long|too_many_prompt_tokens|maximum (prompt|model) length|input token count|` +
		`reduce the length of the messages|string_above_max_length|tokens \+ .max_new_tokens`)},
	{causeOutputLimit, []int{400, 422}, regexp.MustCompile(
		`max_(completion_)?tokens.{0,40}(too large|less than|at most|valid range|exceed|> \d)`)},
	{causeBadKey, []int{400, 403}, regexp.MustCompile(
		`(incorrect|invalid|missing).(x-)?api.?key|api.?key.(not valid|invalid|expired)|valid api key`)},
	{causeUnknownModel, []int{400, 422}, regexp.MustCompile(`model_(not_found|decommissioned)|(invalid|unknown).model|` +
		`not a valid model|model( \S+)? (does )?not (exist|found)`)},
	{causeForbidden, []int{400}, regexp.MustCompile(`location is not supported`)},
}

// classify names an error response, or an error inside a successful one.
func (c *call) classify(resp response, said complaint) *failure {
	words := said.words()
	wait := retryAfter(resp.header, words)
	cause := c.cause(resp, said.status, words, wait)
	f := newFailure(cause, cmp.Or(said.message(), http.StatusText(resp.status)))
	f.words = words
	switch {
	case f.Fault == repair.TooLarge:
		f.FitOutput = fitOutput(cause, words, c.maxOutput)
	case cause != causeDailyCap || wait > time.Minute: // Gemini names seconds even when the day's quota is gone
		f.RetryAfter = wait
	}
	return f
}

func (c *call) cause(resp response, innerStatus int, words string, wait time.Duration) string {
	status := resp.status
	if resp.ok() {
		status = innerStatus
	}
	for _, sign := range signs {
		if (status == 0 || slices.Contains(sign.statuses, status)) && sign.says.MatchString(words) {
			return sign.cause
		}
	}
	cause := causeOfStatus(status)
	limited := cause == causeRateLimit
	switch {
	case limited && wait == day && (c.dialect == azure || strings.Contains(words, "token rate limit")):
		return causeTokenLimit // Azure's way to say that no minute is long enough
	case limited && wait == 0 && c.dialect == anthropic:
		return causeNoCredit // its rate limits always come with a wait
	case status == 0 && (strings.Contains(words, "rate_limit") || strings.Contains(words, "rate limit")):
		return causeRateLimit
	case cause == causeRejected && (resp.ok() || resp.header.Get("X-Should-Retry") == "true"):
		return causeServerError
	}
	return cause
}

func causeOfStatus(status int) string {
	const groqAtCapacity, anthropicOverloaded = 498, 529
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
