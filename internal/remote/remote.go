// Package remote is a check that a validator in any language answers, over NATS request and reply.
package remote

import (
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

// Request is what a validator gets.
type Request struct {
	Input  stdjson.RawMessage `json:"input,omitzero"`
	Output stdjson.RawMessage `json:"output"`
}

// Reply is a validator's verdict. Only an empty list of problems is a pass.
type Reply struct {
	Problems *[]repair.Problem `json:"problems"`
}

// Checks makes remote checks. Conn may be set after they are made, but before they are used.
type Checks struct{ Conn *nats.Conn }

// UnjudgedError reports a value that got no verdict from a validator that still gives one on another.
type UnjudgedError struct {
	Output stdjson.RawMessage
	Err    error
}

func (e *UnjudgedError) Error() string { return e.Err.Error() }
func (e *UnjudgedError) Unwrap() error { return e.Err }

// Check asks the validator that listens on subject. When it gives no verdict, it is sent
// its request from the context's [Probes], to tell an outage from an [*UnjudgedError].
func (c *Checks) Check(subject string, timeout time.Duration) repair.Check {
	remote := &check{checks: c, subject: subject, timeout: timeout}
	return repair.CheckFunc(remote.judge)
}

// check is one remote check of one task.
type check struct {
	checks  *Checks
	subject string
	timeout time.Duration
}

func (c *check) judge(ctx context.Context, s *repair.Subject) ([]repair.Problem, error) {
	request, err := encode(s)
	if err != nil {
		return nil, err
	}
	problems, err := c.checks.ask(ctx, c.subject, c.timeout, request)
	if err == nil {
		probesOf(ctx).keep(c, request)
		return problems, nil
	}
	err = fmt.Errorf("the validator on %s: %w", c.subject, err)
	if c.judgesProbe(ctx) {
		return nil, &UnjudgedError{Output: s.Output.JSON, Err: err}
	}
	return nil, err
}

// judgesProbe reports whether the validator still gives a verdict on a request that it has judged before.
func (c *check) judgesProbe(ctx context.Context) bool {
	probe := probesOf(ctx).toSend(ctx, c)
	if probe == nil {
		return false
	}
	_, err := c.checks.ask(ctx, c.subject, c.timeout, probe)
	return err == nil
}

func encode(s *repair.Subject) ([]byte, error) {
	request := Request{Input: stdjson.RawMessage(s.Input.Text), Output: s.Output.JSON}
	if !s.Input.IsJSON {
		request.Input = wire.Text(s.Input.Text)
	}
	return wire.Encode(&request)
}

func (c *Checks) ask(
	ctx context.Context, subject string, timeout time.Duration, data []byte,
) ([]repair.Problem, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	msg, err := c.Conn.RequestWithContext(ctx, subject, data)
	if errors.Is(err, nats.ErrMaxPayload) {
		return nil, fmt.Errorf("%w: input and output have %d bytes, above the broker's max_payload of %d",
			repair.ErrTooLarge, len(data), c.Conn.MaxPayload())
	}
	if err != nil {
		return nil, err
	}

	var reply Reply
	if json.Unmarshal(msg.Data, &reply) != nil || reply.Problems == nil {
		return nil, errors.New(`its answer is not {"problems": […]}`)
	}
	for i := range *reply.Problems {
		p := &(*reply.Problems)[i]
		p.Check = repair.CheckRemote
		if p.Path != "" && !strings.HasPrefix(p.Path, "/") {
			p.Path = "/" + p.Path
		}
		if p.Message == "" {
			p.Message = "the validator refuses this value"
		}
	}
	return *reply.Problems, nil
}
