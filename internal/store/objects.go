package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
)

// An object is named <kind>.<task>.<key>.<random>, and belongs to the one message that points to it.
const (
	jobObject        = "job"
	outcomeObject    = "outcome"
	checkpointObject = "checkpoint"
)

// objects keeps the bodies that are too large for a message.
type objects struct {
	*broker
	opened lazy[jetstream.ObjectStore]

	// inTransit is the size of the objects that are being read or written.
	inTransit atomic.Int64
}

// objectTimeout bounds the transfer of one object.
const objectTimeout = 2 * time.Minute

// slowestLink is the rate, in bytes a second, below which a transfer counts as broken.
const slowestLink = 64 << 10

// transfer bounds a transfer by the time that all those under way need on a
// slow link. One whose ack is lost with a connection or a leader ends no other way.
func (ob *objects) transfer(ctx context.Context, size int64) (_ context.Context, done func()) {
	need := time.Duration(ob.inTransit.Add(size)/slowestLink) * time.Second
	ctx, cancel := context.WithTimeout(ctx, min(requestTimeout+need, objectTimeout))
	return ctx, func() {
		ob.inTransit.Add(-size)
		cancel()
	}
}

// bucket creates or validates the bucket on its first use.
func (ob *objects) bucket(ctx context.Context) (jetstream.ObjectStore, error) {
	return ob.opened.get(func() (jetstream.ObjectStore, error) {
		if _, err := ob.ensure(ctx, ob.spec()); err != nil {
			return nil, err
		}
		return ob.js.ObjectStore(ctx, ob.name("OBJECTS"))
	})
}

// put writes what the client library would, but a chunk at a time. The
// library pipelines them and, when a leader changes, sends some again out of
// order and from a buffer that it has reused, and still reports success.
func (ob *objects) put(ctx context.Context, kind, task, key string, data []byte) (*wire.Ref, error) {
	if _, err := ob.bucket(ctx); err != nil {
		return nil, err
	}
	ctx, done := ob.transfer(ctx, int64(len(data)))
	defer done()
	info := jetstream.ObjectInfo{Bucket: ob.name("OBJECTS"), NUID: rand.Text(), Size: uint64(len(data))}
	info.Name = strings.Join([]string{kind, task, key, info.NUID}, ".")
	if err := ob.write(ctx, info, data); err != nil {
		_ = ob.purge(ctx, ob.chunkSubject(info.NUID)) // or else the sweep does
		return nil, fmt.Errorf("storing a large %s: %w", kind, err)
	}
	return &wire.Ref{Object: info.Name, Bytes: int64(len(data))}, nil
}

func (ob *objects) write(ctx context.Context, info jetstream.ObjectInfo, data []byte) error {
	digest := sha256.New()
	for chunk := range slices.Chunk(data, min(128<<10, ob.room(nil))) {
		if _, err := ob.js.Publish(ctx, ob.chunkSubject(info.NUID), chunk); err != nil {
			return err
		}
		digest.Write(chunk)
		info.Chunks++
	}
	info.Digest = jetstream.GetObjectDigestValue(digest)
	description, err := json.Marshal(&info)
	if err == nil {
		_, err = ob.js.Publish(ctx, ob.infoSubject(info.Name), description)
	}
	return err
}

// read fetches an object that has just the size that ref states.
func (ob *objects) read(ctx context.Context, ref *wire.Ref) ([]byte, error) {
	bucket, err := ob.bucket(ctx)
	if err != nil {
		return nil, err
	}
	ctx, done := ob.transfer(ctx, ref.Bytes)
	defer done()
	if err := ob.check(ctx, bucket, ref); err != nil {
		return nil, err
	}
	// The read of an object that is deleted meanwhile hangs until its deadline, so it is watched from here.
	var data []byte
	read := make(chan error, 1)
	go func() {
		var err error
		data, err = readObject(ctx, bucket, ref)
		read <- err
	}()
	for {
		select {
		case err = <-read:
			if err == nil {
				return data, nil
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(time.Second):
		}
		if gone := ob.check(ctx, bucket, ref); errors.Is(gone, ErrNotFound) {
			return nil, gone
		}
		if err != nil {
			return nil, fmt.Errorf("object %s: %w", ref.Object, err)
		}
	}
}

// check reports an object that is missing, or is not the one that ref describes.
func (ob *objects) check(ctx context.Context, bucket jetstream.ObjectStore, ref *wire.Ref) error {
	info, err := bucket.GetInfo(ctx, ref.Object)
	if errors.Is(err, jetstream.ErrObjectNotFound) {
		err = ob.confirmMissing(ctx, ref.Object)
	}
	if err == nil && !describes(info, ref) {
		err = fmt.Errorf("%w with %d bytes", ErrNotFound, ref.Bytes)
	}
	if err != nil {
		return fmt.Errorf("object %s: %w", ref.Object, err)
	}
	return nil
}

// confirmMissing returns [ErrNotFound] if the leader has no such object either. A replica may have answered before.
func (ob *objects) confirmMissing(ctx context.Context, name string) error {
	m, err := ob.get(ctx, ob.streamName(), lastOn(ob.infoSubject(name)))
	if err != nil {
		return err
	}
	if bytes.Contains(m.Data, []byte(`"deleted":true`)) {
		return ErrNotFound
	}
	return errors.New("a replica is behind")
}

func describes(info *jetstream.ObjectInfo, ref *wire.Ref) bool {
	isLink := info.Opts != nil && info.Opts.Link != nil
	return !isLink && int64(info.Size) == ref.Bytes
}

func readObject(ctx context.Context, bucket jetstream.ObjectStore, ref *wire.Ref) ([]byte, error) {
	object, err := bucket.Get(ctx, ref.Object)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	data := bytes.NewBuffer(make([]byte, 0, ref.Bytes+bytes.MinRead))
	_, err = data.ReadFrom(io.LimitReader(object, ref.Bytes+1))
	if errors.Is(err, jetstream.ErrDigestMismatch) {
		err = fmt.Errorf("it is damaged, and as good as %w", ErrNotFound)
	}
	return data.Bytes(), err
}

func (ob *objects) infoSubject(name string) string {
	return "$O." + ob.name("OBJECTS") + ".M." + base64.URLEncoding.EncodeToString([]byte(name))
}
