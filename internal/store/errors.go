package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

var (
	// ErrUnfit marks a server or a stream that emend must not use. Waiting does not cure it.
	ErrUnfit = errors.New("cannot use this NATS server")

	// ErrNotFound reports that there is no such outcome, message or object.
	ErrNotFound = errors.New("not found")

	// ErrFull marks a write that was refused for lack of room.
	ErrFull = errors.New("no room")

	// ErrDisk is the [ErrFull] of a server that cannot write to its disk.
	ErrDisk = fmt.Errorf("%w", ErrFull)

	// ErrStop ends a visit without an error, when a visitor returns it.
	ErrStop = errors.New("stop")
)

// The server's error codes that emend tells apart.
const (
	codeAccountFull      jetstream.ErrorCode = 10002
	codeNoClusterPeers   jetstream.ErrorCode = 10005
	codeUnavailable      jetstream.ErrorCode = 10008
	codeServerFull       jetstream.ErrorCode = 10023
	codeTooManyConsumers jetstream.ErrorCode = 10026
	codeTooManyStreams   jetstream.ErrorCode = 10027
	codeNoMessage        jetstream.ErrorCode = 10037
	codeNoStorage        jetstream.ErrorCode = 10047
	codeTooLarge         jetstream.ErrorCode = 10054
	codeWrongSequence    jetstream.ErrorCode = 10071
	codeNotClustered     jetstream.ErrorCode = 10074
	codeStreamFull       jetstream.ErrorCode = 10077
	codeFilterTaken      jetstream.ErrorCode = 10100
	codeSizeRequired     jetstream.ErrorCode = 10113
	codeWriteUnderWay    jetstream.ErrorCode = 10164
)

func errorCode(err error) jetstream.ErrorCode {
	if e, ok := errors.AsType[*jetstream.APIError](err); ok {
		return e.ErrorCode
	}
	return 0
}

// MarkFull wraps the error of a write in [ErrFull] if that is its cause.
func MarkFull(err error) error {
	switch errorCode(err) {
	case codeStreamFull, codeServerFull, codeAccountFull:
		return fmt.Errorf("%w: %w", ErrFull, err)
	}
	return err
}

// IgnoreMissing returns err, unless that is [ErrNotFound].
func IgnoreMissing(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// Unsettled reports whether err is what a server gives while it restarts, or
// while its cluster gathers and elects. A request that is not permitted times out too.
func Unsettled(nc *nats.Conn, err error) bool {
	switch errorCode(err) {
	case codeUnavailable, codeNoClusterPeers:
		return true
	}
	return errors.Is(err, context.DeadlineExceeded) && !errors.Is(nc.LastError(), nats.ErrPermissionViolation)
}
