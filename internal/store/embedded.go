package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
)

// The server that emend embeds goes by this name, and answers on these subjects.
const (
	EmbeddedServerName = "emend-embedded"

	// DiskSubject answers with a [Hold] as JSON, or null.
	DiskSubject = "$EMEND.DISK"

	// EraseSubject takes an id, erases once for each, and answers with the text of its error, if any.
	EraseSubject = "$EMEND.ERASE"
)

// CauseDisk is the cause of the hold on a server that cannot write to its disk.
const CauseDisk = "disk"

// ErrNotEmbedded reports a server whose files emend cannot reach.
var ErrNotEmbedded = errors.New("the server is not emend's own")

// Embedded asks the server of a `serve` or a `run` for what JetStream does not offer.
type Embedded struct{ nc *nats.Conn }

// DiskHold returns the hold on a server that cannot write to its disk. It is nil if there is none, or none is known.
func (e *Embedded) DiskHold(ctx context.Context) *Hold {
	if e.nc.ConnectedServerName() != EmbeddedServerName {
		return nil
	}
	answer, err := e.ask(ctx, DiskSubject, "")
	var hold *Hold
	if err != nil || json.Unmarshal(answer, &hold) != nil {
		return nil
	}
	return hold
}

// eraseTimeout allows for the rewriting of tens of gigabytes.
const eraseTimeout = 10 * time.Minute

// EraseDeleted returns once the server's files have nothing of the messages
// that were deleted, or fails with [ErrNotEmbedded]. The server restarts for it.
func (e *Embedded) EraseDeleted(ctx context.Context) error {
	if name := e.nc.ConnectedServerName(); name != EmbeddedServerName && e.nc.IsConnected() {
		return ErrNotEmbedded
	}
	ctx, cancel := context.WithTimeout(ctx, eraseTimeout)
	defer cancel()
	id := rand.Text()
	for {
		failure, err := e.ask(ctx, EraseSubject, id)
		switch {
		case err == nil && len(failure) > 0:
			return errors.New(string(failure))
		case err == nil:
			return nil
		case ctx.Err() != nil || e.nc.IsClosed():
			return fmt.Errorf("waiting for the server to erase its files: %w", err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (e *Embedded) ask(ctx context.Context, subject, request string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	reply, err := e.nc.RequestWithContext(ctx, subject, []byte(request))
	if err != nil {
		return nil, err
	}
	return reply.Data, nil
}
