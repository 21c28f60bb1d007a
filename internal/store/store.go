// Package store keeps all of emend's state in JetStream: the job queue, the
// outcomes with their guard, checkpoints, large objects and the fleet's shared
// state. It creates what is missing and never changes what exists.
package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
)

// ErrUnfit marks a server or a stream that emend must not use. Waiting does not cure it.
var ErrUnfit = errors.New("cannot use this NATS server")

// requestTimeout bounds one request to the server.
const requestTimeout = 5 * time.Second

// Store is one installation's data. It is safe for concurrent use.
type Store struct {
	Layout wire.Layout
	JS     jetstream.JetStream

	// Jobs and Outcomes are the streams' names.
	Jobs, Outcomes string

	nc       *nats.Conn
	api      string // the subject prefix of JetStream's API, with its dot
	jobs     jetstream.Stream
	outcomes jetstream.Stream

	// Buckets are opened on first use, so that a role needs no rights to those it does not use.
	checkpoints, state lazy[jetstream.KeyValue]
	objects            lazy[jetstream.ObjectStore]

	// inTransit is the size of the objects that are being read or written.
	inTransit atomic.Int64
}

// Open checks the server, and creates or validates the two streams.
func Open(ctx context.Context, nc *nats.Conn, layout wire.Layout) (*Store, error) {
	if err := errors.Join(layout.Validate(), checkVersion(nc.ConnectedServerVersion())); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnfit, err)
	}
	s := &Store{Layout: layout, nc: nc, api: jetstream.DefaultAPIPrefix}
	if layout.Domain != "" {
		s.api = "$JS." + layout.Domain + ".API."
	}
	var err error
	if s.JS, err = jetstream.NewWithAPIPrefix(nc, s.api, jetstream.WithDefaultTimeout(requestTimeout)); err != nil {
		return nil, err
	}
	if s.jobs, err = s.ensureStream(ctx, s.jobsConfig()); err != nil {
		return nil, err
	}
	if s.outcomes, err = s.ensureStream(ctx, s.outcomesConfig()); err != nil {
		return nil, err
	}
	s.Jobs, s.Outcomes = s.jobs.CachedInfo().Config.Name, s.outcomes.CachedInfo().Config.Name
	return s, nil
}

// Conn returns the connection that the store uses.
func (s *Store) Conn() *nats.Conn { return s.nc }

// Prepare creates or validates the buckets too, so that a worker fails at its start or not at all.
func (s *Store) Prepare(ctx context.Context) error {
	if _, err := s.checkpointBucket(ctx); err != nil {
		return err
	}
	if _, err := s.stateBucket(ctx); err != nil {
		return err
	}
	_, err := s.objectBucket(ctx)
	return err
}

// checkVersion refuses servers that do not honour a wildcard guard.
func checkVersion(version string) error {
	v := make([]int, 3)
	if n, _ := fmt.Sscanf(version, "%d.%d.%d", &v[0], &v[1], &v[2]); n == 3 && slices.Compare(v, []int{2, 11, 8}) < 0 {
		return fmt.Errorf("nats-server %s can store two outcomes for one job: upgrade to 2.11.8 or later", version)
	}
	return nil
}

// name is that of a stream or bucket, such as EMEND_JOBS.
func (s *Store) name(part string) string { return strings.ToUpper(s.Layout.Root()) + "_" + part }

// room is the largest body that a message on a stream can have.
func (s *Store) room(stream jetstream.Stream) int {
	const headers = 2048
	limit := int(s.nc.MaxPayload())
	if stream != nil {
		if own := int(stream.CachedInfo().Config.MaxMsgSize); own > 0 {
			limit = min(limit, own)
		}
	}
	return limit - min(headers, limit/4)
}

// lazy opens a value once it is needed, and again after a failure.
type lazy[T any] struct {
	mu    sync.Mutex
	value T
	open  bool
}

func (l *lazy[T]) get(open func() (T, error)) (T, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var err error
	if !l.open {
		l.value, err = open()
		l.open = err == nil
	}
	return l.value, err
}

func errorCode(err error) jetstream.ErrorCode {
	if e, ok := errors.AsType[*jetstream.APIError](err); ok {
		return e.ErrorCode
	}
	return 0
}

// The server's error codes that emend tells apart.
const (
	codeAccountFull      jetstream.ErrorCode = 10002
	codeUnavailable      jetstream.ErrorCode = 10008
	codeServerFull       jetstream.ErrorCode = 10023
	codeNoMessage        jetstream.ErrorCode = 10037
	codeTooLarge         jetstream.ErrorCode = 10054
	codeWrongSequence    jetstream.ErrorCode = 10071
	codeStreamFull       jetstream.ErrorCode = 10077
	codeWriteUnderWay    jetstream.ErrorCode = 10164
	codeNoClusterPeers   jetstream.ErrorCode = 10005
	codeNotClustered     jetstream.ErrorCode = 10074
	codeFilterTaken      jetstream.ErrorCode = 10100
	codeTooManyConsumers jetstream.ErrorCode = 10026
)

// ErrFull marks a write that was refused for lack of room.
var ErrFull = errors.New("no room")

// MarkFull wraps the error of a write in [ErrFull] if that is its cause.
func MarkFull(err error) error {
	if code := errorCode(err); code == codeStreamFull || code == codeServerFull || code == codeAccountFull {
		return fmt.Errorf("%w: %w", ErrFull, err)
	}
	return err
}
