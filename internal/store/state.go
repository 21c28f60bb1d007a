package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// The keys of the state bucket. Those that end in a dot are prefixes.
const (
	PauseKey      = "pause."    // <task>: a Pause
	CancelKey     = "cancel."   // <task>: the last sequence that was cancelled
	ResumeKey     = "resume"    // written to clear every worker's holds
	ErasureKey    = "erasure"   // a random mark, written anew whenever a job is erased
	WorkerKey     = "worker."   // <id>: a Presence
	SurvivalKey   = "survived." // <hash of a writer>: its job was taken over, but it did not die
	DecisionKey   = "decision." // <task>.<key>: a decision that waits for room
	DefinitionKey = "task."     // <task>: the definition that workers run
	RunKey        = "run."      // <task>: what a `run` knows of its earlier runs
	SignedOutKey  = "out."      // <hash>: a session of the review page that has been ended
	PaceKey       = "pace."     // package pace's own
)

// State is the bucket of small values that workers and commands share.
//
// What a crash of the server brings back (see [bucket]) is never seen: a marker
// lasts as long as the value that it hides would have, and a value that is past
// its lifetime counts as deleted. So every write of a key should give it the same lifetime.
type State struct{ bucket *bucket }

// Put writes a key. It goes away after ttl, unless that is zero.
func (s *State) Put(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	_, err := s.bucket.write(ctx, change{key: key, value: value, ttl: ttl})
	return err
}

// create writes a lasting key, and reports false if it has a value already.
func (s *State) create(ctx context.Context, key string, value []byte) (bool, error) {
	m, err := s.bucket.entry(ctx, key)
	if err != nil || len(m.Data) > 0 {
		return false, err
	}
	_, err = s.bucket.write(ctx, change{key: key, value: value, ifRevision: &m.Seq})
	if isConflict(err) {
		return false, nil
	}
	return err == nil, err
}

// Get reads a key, or returns [ErrNotFound].
func (s *State) Get(ctx context.Context, key string) ([]byte, error) {
	m, err := s.bucket.entry(ctx, key)
	if err != nil {
		return nil, err
	}
	return s.value(ctx, m)
}

// value returns what an entry holds, or [ErrNotFound] if it is deleted or past its lifetime.
func (s *State) value(ctx context.Context, m *message) ([]byte, error) {
	if len(m.Data) == 0 {
		return nil, ErrNotFound
	}
	expired, err := s.expired(ctx, m)
	if err != nil {
		return nil, err
	}
	if expired {
		return nil, ErrNotFound
	}
	return m.Data, nil
}

// expired reports whether an entry is past its lifetime.
func (s *State) expired(ctx context.Context, m *message) (bool, error) {
	ttl := m.ttl()
	if ttl == 0 || time.Since(m.Time) < ttl {
		return false, nil
	}
	// This machine's clock may be ahead of the one that stamped the entry.
	stream, err := s.bucket.js.Stream(ctx, s.bucket.streamName())
	if err != nil {
		return false, err
	}
	serverTime := stream.CachedInfo().TimeStamp
	return serverTime.Sub(m.Time) >= ttl, nil
}

// Drop deletes a key.
func (s *State) Drop(ctx context.Context, key string) error {
	m, err := s.bucket.entry(ctx, key)
	if err != nil || len(m.Data) == 0 {
		return err
	}
	_, err = s.bucket.write(ctx, change{key: key, ttl: m.ttl()})
	return err
}

// Each visits the keys that start with a prefix, which it cuts off.
func (s *State) Each(ctx context.Context, prefix string, visit func(key string, value []byte) error) error {
	entries, err := s.entries(ctx, prefix)
	if err != nil {
		return err
	}
	for key, m := range entries {
		value, err := s.value(ctx, m)
		if errors.Is(err, ErrNotFound) {
			continue
		}
		if err != nil {
			return err
		}
		if err := visit(key, value); err != nil {
			return err
		}
	}
	return nil
}

// entries returns the values and markers of the keys that start with a prefix, which it cuts off.
func (s *State) entries(ctx context.Context, prefix string) (map[string]*message, error) {
	if _, err := s.bucket.open(ctx); err != nil {
		return nil, err
	}
	subject := s.bucket.subject(prefix)
	latest := map[string]*message{} // a key that is written meanwhile is read twice
	err := s.bucket.each(ctx, s.bucket.streamName(), subject+">", func(m *message) error {
		latest[strings.TrimPrefix(m.Subject, subject)] = m
		return nil
	})
	return latest, err
}

// Watch reports the keys that steer workers, then calls replayed, then
// reports each change; a key that is gone has a nil value. It returns when ctx
// ends or the watch breaks.
func (s *State) Watch(ctx context.Context, changed func(key string, value []byte), replayed func()) error {
	if _, err := s.bucket.open(ctx); err != nil {
		return err
	}
	kv, err := s.bucket.js.KeyValue(ctx, s.bucket.name)
	if err != nil {
		return err
	}
	steering := []string{PauseKey + ">", CancelKey + ">", ResumeKey, ErasureKey, DecisionKey + ">", PaceKey + ">"}
	watch, err := kv.WatchFiltered(ctx, steering)
	if err != nil {
		return err
	}
	defer func() { _ = watch.Stop() }()
	replaying := true
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case e, open := <-watch.Updates():
			switch {
			case !open:
				return nats.ErrBadSubscription
			case e == nil:
				replaying = false
				replayed()
			case len(e.Value()) == 0:
				changed(e.Key(), nil)
			case replaying: // a watch does not tell a value's lifetime
				value, err := s.Get(ctx, e.Key())
				if IgnoreMissing(err) != nil {
					return err
				}
				changed(e.Key(), value)
			default:
				changed(e.Key(), e.Value())
			}
		}
	}
}

// sweep deletes the values and markers that the server should have expired.
func (s *State) sweep(ctx context.Context) error {
	entries, err := s.entries(ctx, "")
	if err != nil {
		return err
	}
	for key, m := range entries {
		expired, err := s.expired(ctx, m)
		if expired {
			_, err = s.bucket.write(ctx, change{key: key, ttl: time.Second, ifRevision: &m.Seq})
		}
		if err != nil && !isConflict(err) {
			return err
		}
	}
	return s.markLiftedPauses(ctx)
}

// markLiftedPauses gives a lasting marker to each known task that is not
// paused. Earlier versions lifted a pause with a marker that expired.
func (s *State) markLiftedPauses(ctx context.Context) error {
	keys, err := s.bucket.keys(ctx, DefinitionKey+">")
	if err != nil {
		return err
	}
	for definition := range keys {
		key := PauseKey + strings.TrimPrefix(definition, DefinitionKey)
		m, err := s.bucket.entry(ctx, key)
		if err != nil {
			return err
		}
		hasLastingEntry := m.Seq != 0 && m.ttl() == 0
		if hasLastingEntry {
			continue
		}
		if _, err := s.bucket.write(ctx, change{key: key, ifRevision: &m.Seq}); err != nil && !isConflict(err) {
			return err
		}
	}
	return nil
}
