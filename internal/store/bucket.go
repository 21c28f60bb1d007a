package store

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A bucket is a key-value bucket, read from its leader and written as plain
// messages. The client library would read any replica, and can give a key a
// lifetime only when it creates it.
//
// A key is deleted by writing a marker over it. The server records nothing when
// one value replaces another: after a crash it reads its files again and keeps
// each key's newest message. So once a marker has expired, a crash can bring
// back a value that it replaced, and that value never expires. [State] and
// [Checkpoints] each say how they allow for this.
type bucket struct {
	*broker
	name   string
	opened lazy[jetstream.Stream]
}

func (b *bucket) streamName() string { return "KV_" + b.name }

func (b *bucket) subject(key string) string { return "$KV." + b.name + "." + key }

// open creates or validates the bucket on its first use.
func (b *bucket) open(ctx context.Context) (jetstream.Stream, error) {
	return b.opened.get(func() (jetstream.Stream, error) { return b.ensure(ctx, b.spec()) })
}

// entry reads a key. One that is deleted has no data, and one that has left no marker has no sequence either.
func (b *bucket) entry(ctx context.Context, key string) (*message, error) {
	if _, err := b.open(ctx); err != nil {
		return nil, err
	}
	m, err := b.get(ctx, b.streamName(), lastOn(b.subject(key)))
	if errors.Is(err, ErrNotFound) {
		return &message{}, nil
	}
	return m, err
}

// keys returns the keys that match a filter, those with a marker included.
func (b *bucket) keys(ctx context.Context, filter string) (map[string]bool, error) {
	if _, err := b.open(ctx); err != nil {
		return nil, err
	}
	subjects, err := b.subjects(ctx, b.streamName(), b.subject(filter))
	keys := make(map[string]bool, len(subjects))
	for subject := range subjects {
		keys[strings.TrimPrefix(subject, b.subject(""))] = true
	}
	return keys, err
}

// A change is one write to a key.
type change struct {
	key string

	// value is empty for a deletion.
	value []byte

	// ttl is how long the value or marker stays. Zero means for ever.
	ttl time.Duration

	// ifRevision, unless nil, is the sequence that the key must be at, or zero for a key with no value and no marker.
	ifRevision *uint64
}

// write stores a change and returns the key's new revision. See [isConflict].
func (b *bucket) write(ctx context.Context, c change) (revision uint64, _ error) {
	msg, err := b.encode(ctx, c)
	if err != nil {
		return 0, err
	}
	ack, err := b.publish(ctx, msg)
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

// send is [bucket.write] with no wait for the server's answer.
func (b *bucket) send(ctx context.Context, c change) error {
	msg, err := b.encode(ctx, c)
	if err != nil {
		return err
	}
	return b.nc.PublishMsg(msg)
}

func (b *bucket) encode(ctx context.Context, c change) (*nats.Msg, error) {
	stream, err := b.open(ctx)
	if err != nil {
		return nil, err
	}
	msg := &nats.Msg{Subject: b.subject(c.key), Header: nats.Header{}, Data: c.value}
	if b.layout.Domain != "" {
		msg.Subject = b.api + msg.Subject
	}
	if c.ttl > 0 {
		msg.Header.Set(jetstream.MsgTTLHeader, max(c.ttl, time.Second).String())
	}
	if c.ifRevision != nil {
		msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(*c.ifRevision, 10))
	}
	if len(c.value) == 0 {
		msg.Header.Set("KV-Operation", "PURGE")
	}
	if keepsHistory := stream.CachedInfo().Config.MaxMsgsPerSubject != 1; keepsHistory {
		msg.Header.Set(jetstream.MsgRollup, jetstream.MsgRollupSubject)
	}
	return msg, nil
}

// isConflict reports whether a write was refused because another came first or is under way.
func isConflict(err error) bool {
	code := errorCode(err)
	return code == codeWrongSequence || code == codeWriteUnderWay
}
