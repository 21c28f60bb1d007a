package client

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/emend/emend/consumer/wire"
)

// Options say which outcomes a [Batch] has replaced. With the zero value it replaces none.
type Options struct {
	// Again has jobs done anew that were answered before the batch began.
	Again bool

	// Stale has jobs done anew whose outcome has this stream sequence or a lower one.
	Stale uint64

	// Replace lets a job take over an id that was answered for another input, where it would be an id_conflict.
	Replace bool
}

// Standing is what submitting found out about a job.
type Standing string

// The standings.
const (
	// Queued jobs are new.
	Queued Standing = "queued"

	// Repeated jobs were in the queue already, and no copy was added.
	Repeated Standing = "repeated"

	// Answered jobs had their outcome already, and were not queued.
	Answered Standing = "answered"

	// Redone jobs are queued to replace an outcome.
	Redone Standing = "redone"

	// Conflicting jobs have an id that was answered for another input. They are queued, and will go to review.
	Conflicting Standing = "conflicting"
)

// Ticket names a submitted job, to wait for. It can be stored as JSON and used by another process.
type Ticket struct {
	Task        string   `json:"task"`
	ID          string   `json:"id"`
	Fingerprint string   `json:"fingerprint"`
	Standing    Standing `json:"standing"`

	// After is the sequence of the outcome that the job replaces, if any.
	After uint64 `json:"after,omitzero"`

	// Seq is the job's place in the queue, and MessageKey the key that it would have as a bad job or a conflict.
	Seq        uint64 `json:"seq,omitzero"`
	MessageKey string `json:"message_key,omitzero"`
}

// Batch submits any number of a task's jobs, a slice at a time. It learns what
// is answered as it goes, so use one for one load. It is not safe for concurrent use.
type Batch struct {
	client  *Client
	task    string
	options Options
	answers answers

	// head is the front of the queue as the batch found it, and nil until it begins.
	head map[string]place
}

// Batch begins a batch. It sends nothing.
func (c *Client) Batch(task string, o Options) *Batch {
	return &Batch{client: c, task: task, options: o, answers: answers{client: c, task: task}}
}

// pipeline is how many jobs are published before their acks are awaited.
const pipeline = 1024

// Submit queues jobs in order, and returns a ticket for each. If one of them is
// bad, it queues none. With any other error it returns the tickets of the jobs
// before the first that failed; some later ones may be queued too, and those
// with ids are safe to submit again.
func (b *Batch) Submit(ctx context.Context, jobs []wire.Job) ([]Ticket, error) {
	if err := wire.ValidTask(b.task); err != nil {
		return nil, err
	}
	for i := range jobs {
		if err := jobs[i].Validate(); err != nil {
			return nil, fmt.Errorf("%w %d of %d: %w", ErrBadJob, i+1, len(jobs), err)
		}
	}
	if err := b.client.persist(ctx, func() error { return b.begin(ctx) }); err != nil {
		return nil, err
	}
	all := make([]Ticket, 0, len(jobs))
	for part := range slices.Chunk(jobs, pipeline) {
		part = slices.Clone(part)
		tickets, err := b.plan(ctx, part)
		if err == nil {
			tickets, err = b.enqueue(ctx, part, tickets)
		}
		if all = append(all, tickets...); err != nil {
			return all, err
		}
	}
	return all, nil
}

// begin also fixes what "again" refers to, so that a job that comes twice is not done anew twice.
func (b *Batch) begin(ctx context.Context) (err error) {
	if b.head != nil {
		return nil
	}
	if b.options.Again {
		if b.options.Stale, err = b.client.store.Outcomes.LastSeq(ctx); err != nil {
			return err
		}
	}
	head, err := b.client.queueHead(ctx, b.task)
	if err == nil {
		b.head = head
	}
	return err
}

// plan completes the jobs, and makes their tickets by what their ids have been answered for.
func (b *Batch) plan(ctx context.Context, jobs []wire.Job) ([]Ticket, error) {
	found, err := b.answers.find(ctx, jobs)
	if err != nil {
		return nil, err
	}
	tickets := make([]Ticket, len(jobs))
	for i := range jobs {
		job, answer := &jobs[i], found[i]
		if job.ID == "" {
			job.ID = wire.ID(strings.ToLower(rand.Text()))
		}
		t := Ticket{Task: b.task, ID: string(job.ID), Fingerprint: job.Fingerprint()}
		switch same := answer.fingerprint == digestOf(t.Fingerprint); {
		case answer.seq == 0:
			t.Standing = Queued
		case answer.seq == job.After, same && answer.seq <= b.options.Stale, !same && b.options.Replace:
			t.Standing, job.After = Redone, answer.seq
		case same:
			t.Standing = Answered
		default:
			t.Standing = Conflicting
		}
		t.After = job.After
		tickets[i] = t
	}
	return tickets, nil
}
