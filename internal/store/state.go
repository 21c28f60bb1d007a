package store

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The keys of the state bucket. Those that end in a dot are prefixes.
const (
	PauseKey      = "pause."    // <task>: a Pause
	CancelKey     = "cancel."   // <task>: the last sequence that was cancelled
	ResumeKey     = "resume"    // written to clear every worker's holds
	WorkerKey     = "worker."   // <id>: a Presence
	DecisionKey   = "decision." // <task>.<key>: a decision that waits for room
	DefinitionKey = "task."     // <task>: the definition that workers run
	PaceKey       = "pace."     // package pace's own
)

// State is the bucket of small values that workers and commands share.
type State struct {
	*broker
	opened lazy[jetstream.KeyValue]
}

func (s *State) bucket(ctx context.Context) (jetstream.KeyValue, error) {
	return s.opened.get(func() (jetstream.KeyValue, error) { return s.keyValue(ctx, "STATE") })
}

// Put writes a key of the fleet's shared state. It goes away after ttl, unless that is zero.
func (s *State) Put(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	if _, err := s.bucket(ctx); err != nil {
		return err
	}
	// The client library can give a key a lifetime only when it creates it.
	msg := &nats.Msg{Subject: "$KV." + s.name("STATE") + "." + key, Data: value}
	if s.layout.Domain != "" {
		msg.Subject = s.api + msg.Subject
	}
	if ttl > 0 {
		msg.Header = nats.Header{jetstream.MsgTTLHeader: {max(ttl, time.Second).String()}}
	}
	_, err := s.js.PublishMsg(ctx, msg)
	return err
}

// Get reads a key, or returns [ErrNotFound].
func (s *State) Get(ctx context.Context, key string) ([]byte, error) {
	if _, err := s.bucket(ctx); err != nil {
		return nil, err
	}
	m, err := s.entry(ctx, "STATE", key)
	if err != nil {
		return nil, err
	}
	if len(m.Data) == 0 {
		return nil, ErrNotFound
	}
	return m.Data, nil
}

// Drop deletes a key.
func (s *State) Drop(ctx context.Context, key string) error {
	kv, err := s.bucket(ctx)
	if err != nil {
		return err
	}
	return kv.Purge(ctx, key, jetstream.PurgeTTL(markerTTL))
}

// Each visits the keys that start with a prefix, which it cuts off.
func (s *State) Each(ctx context.Context, prefix string, visit func(key string, value []byte) error) error {
	if _, err := s.bucket(ctx); err != nil {
		return err
	}
	subject := "$KV." + s.name("STATE") + "." + prefix
	latest := map[string][]byte{} // a key that is written meanwhile is read twice
	err := s.each(ctx, "KV_"+s.name("STATE"), subject+">", func(m *message) error {
		latest[m.Subject[len(subject):]] = m.Data
		return nil
	})
	for key, value := range latest {
		if err == nil && len(value) > 0 {
			err = visit(key, value)
		}
	}
	return err
}

// Watch reports the keys that steer workers, then calls replayed, then
// reports each change; a key that is gone has a nil value. It returns when ctx
// ends or the watch breaks.
func (s *State) Watch(ctx context.Context, changed func(key string, value []byte), replayed func()) error {
	kv, err := s.bucket(ctx)
	if err != nil {
		return err
	}
	watch, err := kv.WatchFiltered(ctx, []string{PauseKey + ">", CancelKey + ">", ResumeKey, DecisionKey + ">", PaceKey + ">"})
	if err != nil {
		return err
	}
	defer func() { _ = watch.Stop() }()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case e, open := <-watch.Updates():
			switch {
			case !open:
				return nats.ErrBadSubscription
			case e == nil:
				replayed()
			case e.Operation() != jetstream.KeyValuePut || len(e.Value()) == 0:
				changed(e.Key(), nil)
			default:
				changed(e.Key(), e.Value())
			}
		}
	}
}
