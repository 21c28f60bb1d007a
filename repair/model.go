package repair

import (
	"context"
	"encoding/json"
	"strconv"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair/confidence"
)

// A Model answers prompts. It must be safe for concurrent use.
type Model interface {
	// Complete makes one call and does not change req. It reports a failure
	// that it can name as a [*CallError].
	Complete(ctx context.Context, req *Request) (Reply, error)

	// Profile says what the loop must know before a call. It is asked often.
	Profile() Profile
}

// Profile describes a [Model]. The zero value is a plain model with no price.
type Profile struct {
	// Name stands in outcomes and logs.
	Name string

	// ID is the provider's name for the model, by which a calibration knows it. Empty means Name.
	ID string

	// Price is the most that the model charges. Nil means unknown.
	Price *budget.Price

	// OutputCap is the cap for tasks that set none. Zero means [DefaultOutputCap].
	OutputCap int64

	// MaxOutput is the largest cap that the model takes. Zero means unknown.
	MaxOutput int64

	// ContextTokens is the size of the model's context. Zero means unknown.
	ContextTokens int64

	// Framing is the most input tokens that the provider adds to a request, beyond [Request.Bound].
	Framing int64

	// SchemaTwice says that the provider may bill [Format.Schema] on top of the messages.
	SchemaTwice bool

	// ChoiceTwice says the same of a format that [Format.IsChoice], and of no other.
	ChoiceTwice bool

	// ExtraOutput is the most output tokens that the provider may bill beyond a request's cap.
	ExtraOutput int64

	// TokensPerByte is the most input tokens that the model has billed for a
	// byte of prompt. It corrects estimates for a coarse vocabulary. Zero means unknown.
	TokensPerByte float64

	// OpenAIVocabulary says that the model counts tokens as OpenAI's do.
	OpenAIVocabulary bool

	// Vision says that the model takes images.
	Vision bool

	// ImageTokens is the most that an image of so many pixels is billed as. Nil means [MostImageTokens].
	ImageTokens func(width, height int) int64

	// Deferred says that the provider may keep a call waiting for minutes before it works on it. That wait cannot
	// be told from the work, so the call takes no working time, and only the model's own time limit ends it.
	Deferred bool

	// InBatch says that the model stands for a provider's batches. See [BatchModel].
	InBatch bool

	// Paced says that Complete may wait before it calls, and so keeps to [Request.Timeout] by itself.
	Paced bool
}

// Role says who wrote a [Message].
type Role string

// The roles of a chat.
const (
	System    Role = "system"
	User      Role = "user"
	Assistant Role = "assistant"
)

// Message is one turn of a chat. Its text is never empty.
type Message struct {
	Role Role
	Text string
}

// Request is one call. Its messages are a complete prompt by themselves.
type Request struct {
	// Messages starts with the one system message.
	Messages []Message

	// Shared is how many of the first messages every job of the task has. Zero means the system message alone.
	Shared int

	// Examples has, for the index of each message that shows a reviewed job, that job's id.
	Examples map[int]string

	// Images are sent as parts of the messages.
	Images []Image

	// Format is nil when the reply is plain text.
	Format *Format

	// MaxOutput is the output cap, always above zero.
	MaxOutput int64

	Temperature float64

	// LogProbs asks for [Reply.Tokens], from a provider that has them.
	LogProbs bool

	// Timeout is the working time that the call may take, or zero for any. [Send] keeps to it.
	Timeout time.Duration

	// MoreTime, unless nil, is asked when a limit on the call's time has run out. It returns
	// how much longer the call may take, since it has stood in the server's queue.
	MoreTime func(limit time.Duration) time.Duration

	// Failures, unless nil, is what the job's earlier calls have met. The caller
	// keeps it, and tries again by itself, so a paced model returns every failure.
	Failures *Failures
}

// Image is a picture that follows the text of a message.
type Image struct {
	// Message is the index of a user message in [Request.Messages].
	Message int

	// MediaType is image/jpeg or image/png.
	MediaType string

	Data []byte

	// Width and Height are in pixels. The image's tokens are reserved by them.
	Width, Height int

	// Name says which page this is. It is not sent.
	Name string
}

// Format asks for a JSON reply. A task uses the same *Format for every job, so
// a [Model] may keep what it derives from one, in a cache of bounded size.
type Format struct {
	// Name has up to 64 characters of a-z, 0-9, _ and -.
	Name string

	// Schema is compact JSON Schema that the provider may enforce. Nil asks
	// for a JSON object of any shape. Where the system message has the same
	// text, a model whose provider shows the schema itself may shorten it.
	Schema json.RawMessage

	// IsChoice says that the schema only picks from a task's labels.
	IsChoice bool

	// Labels, unless empty, is a long list in the system message that says no more than the schema's enum.
	Labels string
}

// Reply is what a model wrote.
type Reply struct {
	Text string

	// Tokens spell Text, and maybe more around it. They are nil unless they were asked for and given.
	Tokens []confidence.Token

	// Cut says that the output cap, or anything else, ended the reply early.
	Cut bool

	// Usage has a cost only if the provider reported one. Zero input or output
	// tokens mean not reported, or not believable.
	Usage budget.Usage

	// Model and Price are those of the endpoint that answered. Zero means the profile's.
	Model string
	Price *budget.Price

	// Sent is the messages as they went out, if the model had to change the request's for its provider.
	Sent []Message

	// Quota is what the provider said of its rate limits.
	Quota Quota

	// Took is the call's working time. [Send] sets it.
	Took time.Duration
}

// Quota is a provider's report of its rate limits.
type Quota struct{ Requests, Tokens Allowance }

// Allowance is the state of one rate limit. The zero value means not reported.
type Allowance struct {
	// Limit is what one Period allows.
	Limit  int64
	Period time.Duration

	// Remaining is what may be sent now; below zero when not reported.
	Remaining int64

	// Reset is the time until the allowance is whole again.
	Reset time.Duration
}

// Fault says how a call failed. [Blame] says whose failure that is.
type Fault int

const (
	// Limited is a rate limit: wait.
	Limited Fault = iota + 1

	// Down is a 5xx, a lost connection or an answer that is no completion. It
	// is an outage, unless only this job gets it.
	Down

	// Hung is a call that was given up unanswered. It is an outage when several
	// jobs get it while none succeeds.
	Hung

	// Blocked is everybody's fault and does not clear soon by itself: a bad
	// key, an unknown model, no credit, a daily cap.
	Blocked

	// TooLarge is a request above the model's context or token limit, or a
	// response above the size limit.
	TooLarge

	// Refused is a content filter or the model's refusal.
	Refused

	// Rejected is a 4xx that nothing explains.
	Rejected

	// Busy is a server that has more calls than it can take. The call was not
	// billed, and may pass when fewer are in flight.
	Busy

	// NoCapacity is a provider that has no spare capacity for its cheap tier just
	// now. The call was not billed, and no rate or number of calls would help.
	NoCapacity
)

// mayPass reports whether waiting can cure the fault.
func (f Fault) mayPass() bool {
	return f == Limited || f == Down || f == Hung || f == Blocked || f == Busy || f == NoCapacity
}

// CallError is a call that gave no reply to judge.
type CallError struct {
	Fault Fault

	// Cause is a word from a small fixed set, such as "bad_key", fit for a metric's label.
	Cause string

	// Cure tells an operator what to do, if anything.
	Cure string

	// Status is the HTTP status, or zero.
	Status int

	// Detail is the provider's own text, shortened and without the key. It may
	// quote the request, so it is not in Error(), and must not be logged unless
	// the request held no document.
	Detail string

	// RetryAfter is the wait that the provider asked for, or zero.
	RetryAfter time.Duration

	// Unconfirmed says that the request went out and may have been billed.
	Unconfirmed bool

	// Usage is what the provider reported as billed all the same.
	Usage budget.Usage

	// FitOutput, on [TooLarge], is an output cap under which the request would
	// fit: zero when unknown, below zero when no cap can help.
	FitOutput int64

	Quota Quota

	// Took is the call's working time, and TimedOut says that this was all of [Request.Timeout]. [Send] sets them.
	Took     time.Duration
	TimedOut bool

	// Blame says whose failure this is. Package pace sets it.
	Blame Blame
}

// CauseTimeout is the [CallError.Cause] of a call that a model's own time limit has ended.
const CauseTimeout = "timeout"

func (e *CallError) Error() string {
	s := "model call failed: " + e.Cause
	if e.Status != 0 {
		s += " (HTTP " + strconv.Itoa(e.Status) + ")"
	}
	if e.Cure != "" {
		s += ": " + e.Cure
	}
	return s
}
