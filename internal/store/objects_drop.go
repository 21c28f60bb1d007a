package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
)

// An object is a message that describes it, and chunks on a subject of their
// own. Deleting goes by the leader's word, where the client library would take
// a replica's, and leave the chunks of an object that the replica has yet to see.

func (ob *objects) streamName() string { return "OBJ_" + ob.name("OBJECTS") }

func (ob *objects) chunkSubject(nuid string) string { return "$O." + ob.name("OBJECTS") + ".C." + nuid }

// objectInfo reads a description. One that cannot be read, or names no one subject, is of no object.
func (m *message) objectInfo() *jetstream.ObjectInfo {
	var info jetstream.ObjectInfo
	if json.Unmarshal(m.Data, &info) != nil || info.NUID == "" || strings.ContainsAny(info.NUID, "*>") {
		return nil
	}
	info.ModTime = m.Time
	return &info
}

// drop deletes an object. The empty name is nothing to delete.
func (ob *objects) drop(ctx context.Context, name string) error {
	if name == "" {
		return nil
	}
	if _, err := ob.bucket(ctx); err != nil {
		return err
	}
	m, err := ob.get(ctx, ob.streamName(), lastOn(ob.infoSubject(name)))
	if err != nil {
		return IgnoreMissing(err)
	}
	if err := ob.purge(ctx, m.Subject); err != nil {
		return err
	}
	info := m.objectInfo()
	if info == nil {
		return nil
	}
	return ob.purge(ctx, ob.chunkSubject(info.NUID))
}

func (ob *objects) purge(ctx context.Context, subject string) error {
	stream, err := ob.js.Stream(ctx, ob.streamName())
	if err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(subject))
}

func (ob *objects) visit(ctx context.Context, visit func(*jetstream.ObjectInfo) error) error {
	if _, err := ob.bucket(ctx); err != nil {
		return err
	}
	return ob.each(ctx, ob.streamName(), ob.infoSubject("")+"*", func(m *message) error {
		if info := m.objectInfo(); info != nil {
			return visit(info)
		}
		return nil
	})
}

// An object is one that emend has named.
type object struct {
	name            string
	kind, task, key string
	size            int64
	stored          time.Time
}

// dropIf deletes the objects that unwanted picks.
func (ob *objects) dropIf(ctx context.Context, unwanted func(object) (bool, error)) error {
	return ob.visit(ctx, func(o *jetstream.ObjectInfo) error {
		parts := strings.Split(o.Name, ".")
		ours := len(parts) == 4 && wire.ValidTask(parts[1]) == nil && wire.IsKey(parts[2])
		if !ours {
			return nil
		}
		drop, err := unwanted(object{
			name: o.Name, kind: parts[0], task: parts[1], key: parts[2], size: int64(o.Size), stored: o.ModTime,
		})
		if err != nil || !drop {
			return err
		}
		return ob.drop(ctx, o.Name)
	})
}

// sweepChunks deletes the chunks of objects whose writing or deleting was cut short.
func (ob *objects) sweepChunks(ctx context.Context, cutoff time.Time) error {
	if _, err := ob.bucket(ctx); err != nil {
		return err
	}
	orphans, err := ob.subjects(ctx, ob.streamName(), ob.chunkSubject("*"))
	if err != nil {
		return err
	}
	err = ob.visit(ctx, func(o *jetstream.ObjectInfo) error {
		delete(orphans, ob.chunkSubject(o.NUID))
		return nil
	})
	if err != nil {
		return err
	}
	for subject := range orphans {
		last, failed := ob.get(ctx, ob.streamName(), lastOn(subject))
		if failed == nil && last.Time.Before(cutoff) {
			failed = ob.purge(ctx, subject)
		}
		err = errors.Join(err, IgnoreMissing(failed))
	}
	return err
}
