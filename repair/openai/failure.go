package openai

import "github.com/emend/emend/repair"

// The values of [repair.CallError.Cause].
const (
	causeRateLimit        = "rate_limit"
	causeServerError      = "server_error"
	causeOverloaded       = "overloaded"
	causeBusy             = "busy"
	causeNoCapacity       = "no_capacity"
	causeNoFlex           = "no_flex"
	causeBadResponse      = "bad_response"
	causeUnreachable      = "unreachable"
	causeConnectionLost   = "connection_lost"
	causeTimeout          = repair.CauseTimeout
	causeCancelled        = "cancelled"
	causeBadKey           = "bad_key"
	causeForbidden        = "forbidden"
	causeUnknownModel     = "unknown_model"
	causeNoCredit         = "no_credit"
	causeDailyCap         = "daily_cap"
	causeRedirect         = "redirect"
	causeTLS              = "tls"
	causeNoContextSize    = "no_context_size"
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

// A kind is the fault that a cause counts as, and what an operator can do about it.
type kind struct {
	fault repair.Fault
	cure  string
}

var causes = map[string]kind{
	causeRateLimit: {repair.Limited, ""},
	causeBusy:      {repair.Busy, ""},

	causeNoCapacity: {repair.NoCapacity, "wait, or give the model a failover on the standard tier"},

	causeServerError:    {repair.Down, ""},
	causeOverloaded:     {repair.Down, ""},
	causeConnectionLost: {repair.Down, ""},
	causeBadResponse:    {repair.Down, "check that base_url is the API's address, which usually ends in /v1"},
	causeUnreachable:    {repair.Down, "check base_url, the network, and that the server is running"},
	causeTimeout:        {repair.Down, "raise call_timeout if the model is merely slow"},

	causeBadKey: {repair.Blocked, "set a valid key where api_key_env or api_key_file says, or in OPENAI_API_KEY"},
	causeTLS:    {repair.Blocked, "check the scheme of base_url, or trust the server's certificate with SSL_CERT_FILE"},

	causeForbidden:     {repair.Blocked, "check that the key may use this model, from this network"},
	causeUnknownModel:  {repair.Blocked, "check the model's name, and base_url, which usually ends in /v1"},
	causeNoFlex:        {repair.Blocked, "take out `tier: flex`, or use a model that has that tier"},
	causeNoCredit:      {repair.Blocked, "add credit or raise the spend limit at the provider"},
	causeDailyCap:      {repair.Blocked, "wait for the provider's daily limit to reset, or raise it"},
	causeRedirect:      {repair.Blocked, "set base_url to the final address; the key is not sent on to another"},
	causeNoContextSize: {repair.Blocked, "set the model's context_tokens to what `ollama ps` shows"},

	causeTokenLimit: {repair.TooLarge, "a request is above the per-minute token limit; raise it or send less"},
	causeInputCut:   {repair.TooLarge, "raise OLLAMA_CONTEXT_LENGTH on the server, and set context_tokens to match"},

	causeContextLength:    {repair.TooLarge, "shorten the input, or use a model with a larger context"},
	causeOutputLimit:      {repair.TooLarge, "set the model's max_output_tokens to what it takes"},
	causeRequestTooLarge:  {repair.TooLarge, "shorten the input"},
	causeResponseTooLarge: {repair.TooLarge, ""},

	causeContentFilter: {repair.Refused, ""},
	causeRefusal:       {repair.Refused, ""},
	causeRejected:      {repair.Rejected, "check the model's dialect, structured and extra_body settings"},

	CauseQueuedTokens:  {repair.Limited, "wait for the account's other batches, or ask for a higher limit"},
	CauseBatchTooLarge: {repair.TooLarge, ""},
	CauseNotFound:      {repair.Blocked, "use the base_url and the account with which the batch was sent"},
	causeNoBatches:     {repair.Blocked, "the server has no batches: check base_url, or leave out the tier batch"},
	causeBatchFailed:   {repair.Rejected, "check that the provider offers this model in batches"},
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
