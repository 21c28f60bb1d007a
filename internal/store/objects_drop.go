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

func (s *Store) objectStream() string { return "OBJ_" + s.name("OBJECTS") }

func (s *Store) chunkSubject(nuid string) string { return "$O." + s.name("OBJECTS") + ".C." + nuid }

// objectInfo reads a description. One that cannot be read, or names no one subject, is of no object.
func (m *message) objectInfo() *jetstream.ObjectInfo {
	var info jetstream.ObjectInfo
	if json.Unmarshal(m.Data, &info) != nil || info.NUID == "" || strings.ContainsAny(info.NUID, "*>") {
		return nil
	}
	info.ModTime = m.Time
	return &info
}

// dropObject deletes an object. The empty name is nothing to delete.
func (s *Store) dropObject(ctx context.Context, name string) error {
	if name == "" {
		return nil
	}
	if _, err := s.objectBucket(ctx); err != nil {
		return err
	}
	m, err := s.get(ctx, s.objectStream(), lastOn(s.objectInfoSubject(name)))
	if err != nil {
		return IgnoreMissing(err)
	}
	if err := s.purgeObjects(ctx, m.Subject); err != nil || m.objectInfo() == nil {
		return err
	}
	return s.purgeObjects(ctx, s.chunkSubject(m.objectInfo().NUID))
}

func (s *Store) purgeObjects(ctx context.Context, subject string) error {
	stream, err := s.JS.Stream(ctx, s.objectStream())
	if err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(subject))
}

func (s *Store) eachObject(ctx context.Context, visit func(*jetstream.ObjectInfo) error) error {
	if _, err := s.objectBucket(ctx); err != nil {
		return err
	}
	return s.each(ctx, s.objectStream(), s.objectInfoSubject("")+"*", func(m *message) error {
		if info := m.objectInfo(); info != nil {
			return visit(info)
		}
		return nil
	})
}

// dropObjects deletes the objects that doomed picks by the parts of their names.
func (s *Store) dropObjects(ctx context.Context, doomed func(kind, task, key string, o *jetstream.ObjectInfo) (bool, error)) error {
	return s.eachObject(ctx, func(o *jetstream.ObjectInfo) error {
		parts := strings.Split(o.Name, ".")
		if len(parts) != 4 || wire.ValidTask(parts[1]) != nil || !wire.IsKey(parts[2]) {
			return nil
		}
		drop, err := doomed(parts[0], parts[1], parts[2], o)
		if err != nil || !drop {
			return err
		}
		return s.dropObject(ctx, o.Name)
	})
}

// sweepChunks deletes the chunks of objects whose writing or deleting was cut short.
func (s *Store) sweepChunks(ctx context.Context, cutoff time.Time) error {
	if _, err := s.objectBucket(ctx); err != nil {
		return err
	}
	orphans, err := s.subjects(ctx, s.objectStream(), s.chunkSubject("*"))
	if err != nil {
		return err
	}
	err = s.eachObject(ctx, func(o *jetstream.ObjectInfo) error {
		delete(orphans, s.chunkSubject(o.NUID))
		return nil
	})
	if err != nil {
		return err
	}
	for subject := range orphans {
		last, failed := s.get(ctx, s.objectStream(), lastOn(subject))
		if failed == nil && last.Time.Before(cutoff) {
			failed = s.purgeObjects(ctx, subject)
		}
		err = errors.Join(err, IgnoreMissing(failed))
	}
	return err
}
