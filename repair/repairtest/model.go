// Package repairtest provides a scripted model for tests and demonstrations.
//
// A [Model] is a [repair.Model], and an [net/http.Handler] that speaks the chat
// completions protocol, so one script can drive the loop alone or a whole worker.
package repairtest

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/confidence"
	"github.com/emend/emend/repair/internal/delimit"
)

const bytesPerToken = 4

// Turn is the answer to one call.
type Turn struct {
	Text string

	// Tokens are given to a call that asks for log probabilities. See [Doubting].
	Tokens []confidence.Token

	// Cut reports Text as ended by the output cap.
	Cut bool

	// Refusal is the model's reason for not answering.
	Refusal string

	// Status, unless zero or 200, makes the answer an error response.
	Status int

	// Body, when set, is the whole response body.
	Body string

	// Header is added to the response.
	Header http.Header

	// Delay passes before the answer.
	Delay time.Duration

	// Wait, when set, holds the answer until it is closed.
	Wait <-chan struct{}

	// Drop cuts the connection in place of an answer.
	Drop bool

	// Input and Output are the usage. Zero means a token for every four bytes;
	// with either below zero no usage is reported.
	Input, Output int64
}

// Call is a request as the model received it.
type Call struct {
	// N counts the model's calls from 1.
	N int

	Model     string
	Messages  []repair.Message
	Images    []repair.Image
	MaxOutput int64
	LogProbs  bool

	// Temperature is nil when none was sent.
	Temperature *float64

	// Body and Header are nil unless the call came over HTTP.
	Body   []byte
	Header http.Header
}

// Text returns the text of all the messages, joined by newlines.
func (c Call) Text() string {
	texts := make([]string, len(c.Messages))
	for i, m := range c.Messages {
		texts[i] = m.Text
	}
	return strings.Join(texts, "\n")
}

// Input returns the document that the call is about, without the marks around it, or "" if there is none.
// The inputs of examples come before it and are passed over.
func (c Call) Input() string {
	for _, m := range slices.Backward(c.Messages) {
		if m.Role != repair.User {
			continue
		}
		if document, found := delimit.Unwrap(m.Text); found {
			return document
		}
	}
	return ""
}

// IsTranscription reports whether the call asks for the text in the picture of a page.
func (c Call) IsTranscription() bool {
	return len(c.Images) == 1 && strings.HasPrefix(c.Messages[len(c.Messages)-1].Text, "Transcribe ")
}

// IsCanary reports whether the call is the one with which package pace asks, after a failure, if the model works.
func (c Call) IsCanary() bool {
	return len(c.Messages) > 0 && strings.HasPrefix(c.Messages[0].Text, "This is a health check.")
}

// Model answers from a script, and cuts any reply that exceeds the call's
// output cap. It is safe for concurrent use once its fields are set.
type Model struct {
	// Name is the profile's. Empty means "scripted".
	Name string

	// Price is the profile's. Nil means unknown.
	Price *budget.Price

	// Vision is the profile's.
	Vision bool

	answer func(Call) Turn
	mu     sync.Mutex
	calls  []Call
}

// Script returns a model that gives the turns in order. The last repeats. A
// canary takes no turn: it passes, unless the script has ended on a failure.
func Script(turns ...Turn) *Model {
	if len(turns) == 0 {
		turns = []Turn{{}}
	}
	var played atomic.Int64
	last := turns[len(turns)-1]
	return Func(func(c Call) Turn {
		if !c.IsCanary() {
			return turns[min(int(played.Add(1)), len(turns))-1]
		}
		if int(played.Load()) >= len(turns) && (last.failed() || last.Drop) {
			return last
		}
		return Turn{Text: "OK"}
	})
}

// Func returns a model that asks answer for each turn, concurrently if calls are concurrent.
func Func(answer func(Call) Turn) *Model { return &Model{answer: answer} }

// Calls returns the calls so far in order of arrival, unanswered ones included.
func (m *Model) Calls() []Call {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.calls)
}

// Profile implements [repair.Model].
func (m *Model) Profile() repair.Profile {
	return repair.Profile{Name: cmp.Or(m.Name, "scripted"), Price: m.Price, Vision: m.Vision}
}

// Complete implements [repair.Model]. It names a failure by the turn's status
// alone, where a real client also reads the body.
func (m *Model) Complete(ctx context.Context, req *repair.Request) (repair.Reply, error) {
	if err := ctx.Err(); err != nil {
		return repair.Reply{}, err
	}
	turn, err := m.play(ctx, Call{
		Model: m.Profile().Name, Messages: slices.Clone(req.Messages), Images: slices.Clone(req.Images),
		MaxOutput: req.MaxOutput, Temperature: new(req.Temperature), LogProbs: req.LogProbs,
	})
	usage := budget.Usage{InputTokens: turn.Input, OutputTokens: turn.Output}
	switch {
	case err != nil:
		err = errors.Join(err, &repair.CallError{Fault: repair.Hung, Cause: "cancelled", Unconfirmed: true})
	case turn.Drop:
		err = &repair.CallError{Fault: repair.Down, Cause: "connection_lost", Unconfirmed: true}
	case turn.failed() || turn.Body != "":
		err = turn.failure()
	case turn.Refusal != "":
		err = &repair.CallError{Fault: repair.Refused, Cause: "refusal", Detail: turn.Refusal, Usage: usage}
	default:
		return repair.Reply{Text: turn.Text, Tokens: turn.Tokens, Cut: turn.Cut, Usage: usage}, nil
	}
	return repair.Reply{}, err
}

// play records the call and returns its turn once that is due.
func (m *Model) play(ctx context.Context, c Call) (Turn, error) {
	m.mu.Lock()
	c.N = len(m.calls) + 1
	m.calls = append(m.calls, c)
	m.mu.Unlock()

	turn := m.answer(c).metered(c)
	if turn.Delay > 0 {
		await(ctx, time.After(turn.Delay))
	}
	if turn.Wait != nil {
		await(ctx, turn.Wait)
	}
	return turn, ctx.Err()
}

func await[T any](ctx context.Context, event <-chan T) {
	select {
	case <-event:
	case <-ctx.Done():
	}
}

// metered holds the turn to the call's cap and fills in its usage, which is
// then zero only when none is reported.
func (t Turn) metered(c Call) Turn {
	if !c.LogProbs {
		t.Tokens = nil
	}
	silent := t.Input < 0 || t.Output < 0
	if t.Input <= 0 {
		t.Input = tokens(c.Text())
	}
	if t.Output <= 0 {
		t.Output = tokens(t.Text + t.Refusal)
	}
	if c.MaxOutput > 0 && t.Output > c.MaxOutput {
		t.Text = strings.ToValidUTF8(t.Text[:int64(len(t.Text))*c.MaxOutput/t.Output], "")
		t.Output = c.MaxOutput
		t.Cut = true
	}
	if silent {
		t.Input, t.Output = 0, 0
	}
	return t
}

func tokens(text string) int64 { return int64(len(text)+bytesPerToken-1) / bytesPerToken }

func (t Turn) failed() bool { return t.Status != 0 && t.Status != http.StatusOK }

func (t Turn) failure() *repair.CallError {
	e := &repair.CallError{Status: t.Status, Detail: t.Body}
	switch s := t.Status; {
	case s == http.StatusTooManyRequests:
		e.Fault, e.Cause = repair.Limited, "rate_limit"
	case s == http.StatusUnauthorized || s == http.StatusForbidden:
		e.Fault, e.Cause = repair.Blocked, "bad_key"
	case s == http.StatusPaymentRequired:
		e.Fault, e.Cause = repair.Blocked, "no_credit"
	case s == http.StatusNotFound:
		e.Fault, e.Cause = repair.Blocked, "unknown_model"
	case s == http.StatusRequestEntityTooLarge:
		e.Fault, e.Cause = repair.TooLarge, "request_too_large"
	case s/100 == 4 && s != http.StatusRequestTimeout:
		e.Fault, e.Cause = repair.Rejected, "rejected"
	default:
		e.Fault, e.Cause = repair.Down, "server_error"
	}
	e.Unconfirmed = t.Status == http.StatusBadGateway || t.Status == http.StatusGatewayTimeout
	if seconds, err := strconv.ParseFloat(t.Header.Get("Retry-After"), 64); err == nil {
		e.RetryAfter = time.Duration(seconds * float64(time.Second))
	}
	return e
}
