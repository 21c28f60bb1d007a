// Package store keeps all of emend's state in JetStream: the job queue, the
// outcomes with their guard, checkpoints, large objects and the fleet's shared
// state. It creates what is missing and never changes what exists.
package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
)

// Store is one installation's data, in parts that each have one job. It is safe for concurrent use.
type Store struct {
	Layout wire.Layout

	Queue       *Queue
	Feeds       *Feeds
	Outcomes    *Outcomes
	Reviews     *Reviews
	Checkpoints *Checkpoints
	Batches     *Batches
	Kept        *Kept
	Originals   *Originals
	Chains      *Chains
	State       *State
	Fleet       *Fleet
	Cleanup     *Cleanup
	Embedded    *Embedded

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
	jobs, err := b.ensure(ctx, b.jobsSpec())
	if err != nil {
		return nil, err
	}
	outcomes, err := b.ensure(ctx, b.outcomesSpec())
	if err != nil {
		return nil, err
	}
	s := &Store{Layout: layout, broker: b, objects: &objects{broker: b}}
	s.Embedded = &Embedded{nc: nc}
	s.State = &State{bucket: &bucket{broker: b, name: b.name("STATE")}}
	s.Queue = &Queue{broker: b, stream: jobs, objects: s.objects}
	s.Outcomes = &Outcomes{broker: b, stream: outcomes, objects: s.objects, state: s.State}
	s.Checkpoints = &Checkpoints{broker: b, bucket: &bucket{broker: b, name: b.name("CHECKPOINTS")}, objects: s.objects}
	s.Batches = &Batches{state: s.State, checkpoints: s.Checkpoints, nextScans: map[string]*restScan{}}
	s.Kept = &Kept{broker: b, objects: s.objects, marked: map[time.Duration]time.Time{}}
	s.Originals = &Originals{broker: b, objects: s.objects}
	s.Chains = &Chains{broker: b, queue: s.Queue, outcomes: s.Outcomes, objects: s.objects, state: s.State}
	s.Feeds = &Feeds{broker: b, queue: s.Queue, outcomes: s.Outcomes}
	s.Reviews = &Reviews{broker: b, queue: s.Queue, outcomes: s.Outcomes, state: s.State, originals: s.Originals}
	s.Fleet = &Fleet{broker: b, embedded: s.Embedded, queue: s.Queue, outcomes: s.Outcomes, state: s.State}
	s.Fleet.batches = s.Batches
	s.Cleanup = &Cleanup{
		broker: b, queue: s.Queue, outcomes: s.Outcomes, checkpoints: s.Checkpoints,
		objects: s.objects, state: s.State, fleet: s.Fleet, kept: s.Kept, batches: s.Batches, originals: s.Originals,
	}
	s.Originals.cleanup = s.Cleanup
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
	if _, err := s.Checkpoints.bucket.open(ctx); err != nil {
		return err
	}
	if _, err := s.objects.bucket(ctx); err != nil {
		return err
	}
	if _, err := s.State.bucket.open(ctx); err != nil {
		return err
	}
	_ = s.State.markLiftedPauses(ctx) // or else the sweep does
	return nil
}

// Restore creates the streams and buckets that have been deleted since they were opened, and returns their names.
func (s *Store) Restore(ctx context.Context) (made []string, _ error) {
	jobs := s.jobsSpec()
	jobs.config.Name = s.Queue.Stream()
	outcomes := s.outcomesSpec()
	outcomes.config.Name = s.Outcomes.Stream()
	specs := []streamSpec{jobs, outcomes, s.Checkpoints.bucket.spec(), s.State.bucket.spec(), s.objects.spec()}
	for _, spec := range specs {
		_, err := s.js.Stream(ctx, spec.config.Name)
		if err == nil {
			continue
		}
		if !errors.Is(err, jetstream.ErrStreamNotFound) {
			return made, err
		}
		if _, err := s.ensure(ctx, spec); err != nil {
			return made, err
		}
		made = append(made, spec.config.Name)
	}
	return made, nil
}

// checkVersion refuses servers that do not honour a wildcard guard.
func checkVersion(version string) error {
	v := make([]int, 3)
	n, _ := fmt.Sscanf(version, "%d.%d.%d", &v[0], &v[1], &v[2])
	if n == 3 && slices.Compare(v, []int{2, 11, 8}) < 0 {
		return fmt.Errorf("nats-server %s can store two outcomes for one job: upgrade to 2.11.8 or later", version)
	}
	return nil
}
