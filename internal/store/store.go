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
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
)

// ErrUnfit marks a server or a stream that emend must not use. Waiting does not cure it.
var ErrUnfit = errors.New("cannot use this NATS server")

// requestTimeout bounds one request to the server.
const requestTimeout = 5 * time.Second

// Store is one installation's data, in parts that each have one job. It is safe for concurrent use.
type Store struct {
	Layout wire.Layout

	Queue       *Queue
	Feeds       *Feeds
	Outcomes    *Outcomes
	Reviews     *Reviews
	Checkpoints *Checkpoints
	State       *State
	Fleet       *Fleet
	Cleanup     *Cleanup

	*broker
	objects *objects
}

// Open checks the server, and creates or validates the two streams. Buckets are
// opened on first use, so that a role needs no rights to those it does not use.
func Open(ctx context.Context, nc *nats.Conn, layout wire.Layout) (*Store, error) {
	if err := errors.Join(layout.Validate(), checkVersion(nc.ConnectedServerVersion())); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnfit, err)
	}
	b, err := newBroker(nc, layout)
	if err != nil {
		return nil, err
	}
	jobs, err := b.ensureStream(ctx, b.jobsConfig())
	if err != nil {
		return nil, err
	}
	outcomes, err := b.ensureStream(ctx, b.outcomesConfig())
	if err != nil {
		return nil, err
	}
	s := &Store{Layout: layout, broker: b, objects: &objects{broker: b}, State: &State{broker: b}}
	s.Queue = &Queue{broker: b, stream: jobs, objects: s.objects}
	s.Outcomes = &Outcomes{broker: b, stream: outcomes, objects: s.objects, state: s.State}
	s.Checkpoints = &Checkpoints{broker: b, objects: s.objects}
	s.Feeds = &Feeds{broker: b, queue: s.Queue, outcomes: s.Outcomes}
	s.Reviews = &Reviews{broker: b, queue: s.Queue, outcomes: s.Outcomes, state: s.State}
	s.Fleet = &Fleet{broker: b, queue: s.Queue, outcomes: s.Outcomes, state: s.State}
	s.Cleanup = &Cleanup{
		broker: b, queue: s.Queue, outcomes: s.Outcomes, checkpoints: s.Checkpoints,
		objects: s.objects, state: s.State, fleet: s.Fleet,
	}
	return s, nil
}

// HasMessage reports whether a stream still has the message at seq.
func (s *Store) HasMessage(ctx context.Context, stream string, seq uint64) (bool, error) {
	return s.hasMessage(ctx, stream, seq)
}

// Conn returns the connection that the store uses.
func (s *Store) Conn() *nats.Conn { return s.nc }

// Prepare creates or validates the buckets too, so that a worker fails at its start or not at all.
func (s *Store) Prepare(ctx context.Context) error {
	if _, err := s.Checkpoints.bucket(ctx); err != nil {
		return err
	}
	if _, err := s.State.bucket(ctx); err != nil {
		return err
	}
	_, err := s.objects.bucket(ctx)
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

// broker is the connection to the server, which all parts of a [Store] share.
type broker struct {
	layout wire.Layout
	nc     *nats.Conn
	js     jetstream.JetStream
	api    string // the subject prefix of JetStream's API, with its dot
}

func newBroker(nc *nats.Conn, layout wire.Layout) (*broker, error) {
	api := jetstream.DefaultAPIPrefix
	if layout.Domain != "" {
		api = "$JS." + layout.Domain + ".API."
	}
	js, err := jetstream.NewWithAPIPrefix(nc, api, jetstream.WithDefaultTimeout(requestTimeout))
	return &broker{layout: layout, nc: nc, js: js, api: api}, err
}

// name is that of a stream or bucket, such as EMEND_JOBS.
func (b *broker) name(part string) string { return strings.ToUpper(b.layout.Root()) + "_" + part }

// room is the largest body that a message on a stream can have.
func (b *broker) room(stream jetstream.Stream) int {
	const headers = 2048
	limit := int(b.nc.MaxPayload())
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
