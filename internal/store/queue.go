package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
)

// ErrBadJob marks a job that is wrong in itself.
var ErrBadJob = errors.New("bad job")

// Queue is the stream of jobs that have no outcome yet.
type Queue struct {
	*broker
	stream  jetstream.Stream
	objects *objects
}

// Stream is the name of the jobs stream.
func (q *Queue) Stream() string { return q.stream.CachedInfo().Config.Name }

// Message validates and encodes a job for publishing. A job that is too
// large for a message goes to the object store, and the message points to it.
func (q *Queue) Message(ctx context.Context, task string, job *wire.Job) (*nats.Msg, error) {
	if err := errors.Join(wire.ValidTask(task), job.Validate()); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadJob, err)
	}
	sent := *job
	sent.Read = nil
	data, err := wire.Encode(&sent)
	if err != nil {
		return nil, fmt.Errorf("%w: its id, input, meta or task is not valid JSON in UTF-8", ErrBadJob)
	}
	if len(data) > wire.MaxJobBytes {
		return nil, fmt.Errorf("%w: it has %d bytes; the limit is %d", ErrBadJob, len(data), wire.MaxJobBytes)
	}
	if len(data) > q.room(q.stream) {
		ref, err := q.objects.put(ctx, jobObject, task, wire.Key(string(job.ID)), data)
		if err != nil {
			return nil, err
		}
		ref.Fingerprint = job.Fingerprint()
		data, err = wire.Encode(&wire.Job{ID: job.ID, After: job.After, Ref: ref})
		if err != nil {
			return nil, err
		}
	}
	return &nats.Msg{Subject: q.layout.Jobs(task), Header: job.Redo.Header(), Data: data}, nil
}

// Enqueue publishes one job and waits until it is stored.
func (q *Queue) Enqueue(ctx context.Context, task string, job *wire.Job) error {
	msg, err := q.Message(ctx, task, job)
	if err != nil {
		return err
	}
	_, err = q.publish(ctx, msg)
	return q.Explain(err)
}

// Explain adds the cure to the error of publishing a job, where there is one.
func (q *Queue) Explain(err error) error {
	err = MarkFull(err)
	if errors.Is(err, ErrFull) && !errors.Is(err, ErrDisk) {
		cure := "wait for the workers, or raise the limits of stream " + q.Stream()
		return fmt.Errorf("the queue is full: %s: %w", cure, err)
	}
	return err
}

// owns reports whether a job may point to the object. Without this a producer
// could have a worker read, or delete, what belongs to another job.
func owns(task string, stub *wire.Job) bool {
	return stub.Ref != nil && strings.HasPrefix(stub.Ref.Object, jobObject+"."+task+"."+wire.Key(string(stub.ID))+".")
}

// Fetch returns the whole job that stub points to.
func (q *Queue) Fetch(ctx context.Context, task string, stub *wire.Job) (*wire.Job, error) {
	if !owns(task, stub) || stub.Ref.Bytes <= 0 || stub.Ref.Bytes > wire.MaxJobBytes {
		const refusal = "%w: its ref must name an object job.<task>.<key>.<suffix> of at most %d bytes"
		return nil, fmt.Errorf(refusal, ErrBadJob, wire.MaxJobBytes)
	}
	data, err := q.objects.read(ctx, stub.Ref)
	if errors.Is(err, ErrNotFound) {
		return nil, fmt.Errorf("%w: %w", ErrBadJob, err)
	}
	if err != nil {
		return nil, err
	}
	job, err := wire.DecodeJob(data)
	if err == nil && !standsFor(stub, job) {
		err = errors.New("the object is not the job that the message describes")
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadJob, err)
	}
	return job, nil
}

func standsFor(stub, job *wire.Job) bool {
	sameNames := job.ID == stub.ID && job.After == stub.After
	return job.Ref == nil && sameNames && job.Fingerprint() == stub.Ref.Fingerprint
}

// Release deletes the object of a job that has been answered, if it has one.
func (q *Queue) Release(ctx context.Context, task string, stub *wire.Job) error {
	if !owns(task, stub) {
		return nil
	}
	return q.objects.drop(ctx, stub.Ref.Object)
}

// Publisher returns a handle for pipelined publishing, on which every publish ends in an ack or an error.
func (q *Queue) Publisher() (jetstream.JetStream, error) {
	return jetstream.NewWithAPIPrefix(q.nc, q.api,
		jetstream.WithDefaultTimeout(requestTimeout),
		jetstream.WithPublishAsyncTimeout(requestTimeout),
	)
}

// At returns the message at a sequence of the queue, or [ErrNotFound] once it has left.
func (q *Queue) At(ctx context.Context, seq uint64) (*nats.Msg, error) {
	m, err := q.get(ctx, q.Stream(), atSeq(seq))
	if err != nil {
		return nil, err
	}
	return &nats.Msg{Subject: m.Subject, Header: m.header(), Data: m.Data}, nil
}

// Each visits a task's queued messages, oldest first, until visit returns [ErrStop].
func (q *Queue) Each(ctx context.Context, task string, visit func(seq uint64, msg *nats.Msg) error) error {
	err := q.each(ctx, q.Stream(), q.layout.Jobs(task), func(m *message) error {
		return visit(m.Seq, &nats.Msg{Subject: m.Subject, Header: m.header(), Data: m.Data})
	})
	if errors.Is(err, ErrStop) {
		return nil
	}
	return err
}

// Counts returns, by task, how many jobs are queued or in progress.
func (q *Queue) Counts(ctx context.Context) (map[string]uint64, error) {
	subjects, err := q.subjects(ctx, q.Stream(), q.layout.Jobs("*"))
	tasks := make(map[string]uint64, len(subjects))
	for subject, n := range subjects {
		tasks[subject[len(q.layout.Jobs("")):]] = n
	}
	return tasks, err
}
