package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

// ErrNoCaller reports that the caller who is to judge a job's values does not answer.
var ErrNoCaller = errors.New("the job's caller does not answer")

// callerTimeout is how long a job keeps its place in a worker for one answer. It asks again later.
const callerTimeout = 10 * time.Second

// Caller is the check of a job with a [wire.Validator]: it asks whoever waits for that very job.
type Caller struct {
	Conn    *nats.Conn
	Subject string
}

// Ping fails unless the caller is there. It sends an empty request, to which any answer will do.
func (c Caller) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callerTimeout)
	defer cancel()
	if _, err := c.Conn.RequestWithContext(ctx, c.Subject, nil); err != nil {
		return fmt.Errorf("%w: %w", ErrNoCaller, err)
	}
	return nil
}

// Check sends the value alone, since the caller has the input. A value that breaks the schema is
// not sent: the caller's code expects its own types, and would mostly repeat what has been found.
func (c Caller) Check(ctx context.Context, s *repair.Subject) (repair.Findings, error) {
	if slices.ContainsFunc(s.Problems, func(p repair.Problem) bool { return p.Check == repair.CheckSchema }) {
		return repair.Findings{}, nil
	}
	request, err := wire.Encode(&Request{Output: s.Output.JSON})
	if err != nil {
		return repair.Findings{}, err
	}
	problems, err := (&Checks{Conn: c.Conn}).ask(ctx, c.Subject, callerTimeout, request)
	if err != nil && !errors.Is(err, repair.ErrTooLarge) {
		err = fmt.Errorf("%w: %w", ErrNoCaller, err)
	}
	return repair.Findings{Problems: problems}, err
}
