package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/consumer/wire"
)

// ErrBadJob marks a job that is wrong in itself.
var ErrBadJob = errors.New("bad job")

// JobMessage validates and encodes a job for publishing. A job that is too
// large for a message goes to the object store, and the message points to it.
func (s *Store) JobMessage(ctx context.Context, task string, job *wire.Job) (*nats.Msg, error) {
	if err := errors.Join(wire.ValidTask(task), job.Validate()); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadJob, err)
	}
	data, err := wire.Encode(job)
	if err != nil {
		return nil, fmt.Errorf("%w: its id, input, meta or task is not valid JSON in UTF-8", ErrBadJob)
	}
	if len(data) > wire.MaxJobBytes {
		return nil, fmt.Errorf("%w: it has %d bytes; the limit is %d", ErrBadJob, len(data), wire.MaxJobBytes)
	}
	if len(data) > s.room(s.jobs) {
		ref, err := s.putObject(ctx, jobObject, task, wire.Key(string(job.ID)), data)
		if err != nil {
			return nil, err
		}
		ref.Fingerprint = job.Fingerprint()
		if data, err = wire.Encode(&wire.Job{ID: job.ID, After: job.After, Ref: ref}); err != nil {
			return nil, err
		}
	}
	return &nats.Msg{Subject: s.Layout.Jobs(task), Data: data}, nil
}

// Enqueue publishes one job and waits until it is stored.
func (s *Store) Enqueue(ctx context.Context, task string, job *wire.Job) error {
	msg, err := s.JobMessage(ctx, task, job)
	if err != nil {
		return err
	}
	_, err = s.JS.PublishMsg(ctx, msg)
	return s.QueueError(err)
}

// QueueError adds the cure to the error of publishing a job, where there is one.
func (s *Store) QueueError(err error) error {
	if err = MarkFull(err); errors.Is(err, ErrFull) {
		return fmt.Errorf("the queue is full: wait for the workers, or raise the limits of stream %s: %w", s.Jobs, err)
	}
	return err
}

// owns reports whether a job may point to the object. Without this a producer
// could have a worker read, or delete, what belongs to another job.
func owns(task string, stub *wire.Job) bool {
	return stub.Ref != nil && strings.HasPrefix(stub.Ref.Object, jobObject+"."+task+"."+wire.Key(string(stub.ID))+".")
}

// FetchJob returns the whole job that stub points to.
func (s *Store) FetchJob(ctx context.Context, task string, stub *wire.Job) (*wire.Job, error) {
	if !owns(task, stub) || stub.Ref.Bytes <= 0 || stub.Ref.Bytes > wire.MaxJobBytes {
		return nil, fmt.Errorf("%w: its ref must name an object job.<task>.<key>.<suffix> of at most %d bytes", ErrBadJob, wire.MaxJobBytes)
	}
	data, err := s.getObject(ctx, stub.Ref)
	if errors.Is(err, ErrNotFound) {
		return nil, fmt.Errorf("%w: %w", ErrBadJob, err)
	} else if err != nil {
		return nil, err
	}
	job, err := wire.DecodeJob(data)
	if err == nil && (job.Ref != nil || job.ID != stub.ID || job.After != stub.After || job.Fingerprint() != stub.Ref.Fingerprint) {
		err = errors.New("the object is not the job that the message describes")
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadJob, err)
	}
	return job, nil
}

// ReleaseJob deletes the object of a job that has been answered, if it has one.
func (s *Store) ReleaseJob(ctx context.Context, task string, stub *wire.Job) error {
	if !owns(task, stub) {
		return nil
	}
	return s.dropObject(ctx, stub.Ref.Object)
}
