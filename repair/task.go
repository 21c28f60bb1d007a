package repair

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/emend/emend/budget"
)

// DefaultOutputCap is the output cap when neither task nor model sets one.
const DefaultOutputCap = 4096

// InlineTask is the name of every task that comes with its job.
const InlineTask = "inline"

// Task says what to extract and how to judge it. Output and one step are
// required. Once in use it is safe for concurrent use, and must not be changed
// or copied.
type Task struct {
	Name string

	// Version changes whenever the definition does, but for the threshold of its confidence.
	Version string

	Instructions string
	Output       Output
	Checks       []Check

	// Examples are shown as earlier turns of the chat.
	Examples []Example

	// Recall returns a new job's neighbors, the nearest first, and the only labels to list for it, or nil
	// for all. The neighbors that are marked as shown follow Examples, as far as they fit. Nil finds none.
	Recall func(Job) (neighbors []Neighbor, likely []string)

	// Template makes the user message of an input, and of its text already
	// delimited as data. Nil sends the delimited text.
	Template func(in Input, delimited string) (string, error)

	// Read says what a model is shown of a job's files.
	Read ReadMode

	// Steps is the ladder of models by attempt. The last repeats.
	Steps []Step

	// Budget holds the task's own limits. Zero fields mean [budget.Default].
	Budget budget.Limits

	// MaxOutput is the first output cap. Zero means the model's.
	MaxOutput int64

	Temperature float64

	// Fallback is a safe value for fallback outcomes, or nil.
	Fallback json.RawMessage

	// Abstain, when set, lets the model say that the input is not this kind of
	// document, such as "an invoice". The job is then flagged.
	Abstain string

	// Confidence, unless nil, has valid values scored.
	Confidence *Confidence

	// Flag returns why a valid value should still be reviewed, or "". Nil flags none.
	Flag func(ctx context.Context, s *Subject) string

	// Feedback is what a repair tells the model.
	Feedback Feedback

	// Patch says when a repair asks only for the values that were wrong.
	Patch Patch

	// NoRescue turns off the mending of replies in code, but for leaving out
	// an optional key whose null the schema does not allow.
	NoRescue bool

	// Split says when an input is read in parts.
	Split Split

	partsOnce sync.Once
	partTasks partTasks

	once   sync.Once
	prompt prompt

	// prefixTokens is the forecast for the messages that all jobs share.
	forecastOnce sync.Once
	prefixTokens int64
}

// Example is an input with its right reply.
type Example struct{ Input, Reply string }

// Step is one rung of a task's ladder.
type Step struct {
	Model Model

	// Instructions are added, last, to this step's requests.
	Instructions string

	// Temperature replaces the task's unless nil.
	Temperature *float64

	// Delay passes before the step's call. It is not working time.
	Delay time.Duration
}

// Feedback is what a repair request carries besides the task and the source.
type Feedback string

// The kinds of feedback. The zero value means [FeedbackAuto]. Once a reply repeats an earlier one's mistakes, a repair
// shows no reply, and says only what the values must be.
const (
	// FeedbackAuto is [FeedbackLast], but leaves the reply out at once if only grounding refused it.
	FeedbackAuto Feedback = "auto"

	// FeedbackLast is the last bad reply and its problems, so requests do not grow.
	FeedbackLast Feedback = "last"

	// FeedbackHistory is every bad reply with its problems.
	FeedbackHistory Feedback = "history"

	// FeedbackNone asks again blindly, at a higher temperature.
	FeedbackNone Feedback = "none"
)

// Patch says when a repair asks only for the values that were wrong.
type Patch string

// The patch modes. The zero value means [PatchAuto].
const (
	// PatchAuto patches large replies that have a few local problems.
	PatchAuto Patch = "auto"

	// PatchAlways patches replies of any size whose problems are local.
	PatchAlways Patch = "always"

	// PatchNever always asks for the whole reply.
	PatchNever Patch = "never"
)
