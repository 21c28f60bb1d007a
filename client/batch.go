package client

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/recheck"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

// Options say which outcomes a [Batch] has replaced. With the zero value it
// replaces only results from another version of the task that fail today's checks.
type Options struct {
	// Again has jobs done anew that were answered before the batch began.
	Again bool

	// Stale has jobs done anew whose outcome has this stream sequence or a lower one.
	// With either, no job is given such an answer of an equal job.
	Stale uint64

	// Replace lets a job take over an id that was answered for another input, where it would be an id_conflict.
	Replace bool

	// ReplaceDecisions has a job that is to be done anew go to a model even if a reviewer has decided it.
	ReplaceDecisions bool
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

	// Rechecked jobs have a value that stands if it passes today's checks, and are queued for a worker to run those.
	// If it fails, a reviewer's value goes back to review, and a model's is done anew.
	Rechecked Standing = "rechecked"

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

	// Recheck says that the outcome at After stands unless a worker writes another.
	Recheck bool `json:"recheck,omitzero"`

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
	checker *recheck.Checker

	// head is the front of the queue as the batch found it, and nil until it begins.
	head      map[string]place
	skipsHead bool
}

// Batch begins a batch. It sends nothing.
func (c *Client) Batch(task string, o Options) *Batch {
	return &Batch{
		client: c, task: task, options: o,
		answers: answers{client: c, task: task}, checker: recheck.NewChecker(c.store),
	}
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
		all = append(all, tickets...)
		if err != nil {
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
		b.options.Stale, err = b.client.store.Outcomes.LastSeq(ctx)
		if err != nil {
			return err
		}
	}
	if b.skipsHead {
		b.head = map[string]place{}
		return nil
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
	var answered []int
	for i := range jobs {
		job := &jobs[i]
		if job.ID == "" {
			job.ID = wire.ID(strings.ToLower(rand.Text()))
		}
		t := Ticket{Task: b.task, ID: string(job.ID), Fingerprint: job.Fingerprint()}
		t.Standing = b.standing(job, t.Fingerprint, found[i])
		if t.Standing == Answered {
			answered = append(answered, i)
		}
		tickets[i] = t
	}
	err = b.client.concurrently(ctx, len(answered), func(ctx context.Context, n int) (err error) {
		i := answered[n]
		tickets[i].Standing, err = b.standingToday(ctx, &jobs[i], found[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	for i := range jobs {
		b.aim(&jobs[i], &tickets[i], found[i].seq)
	}
	return tickets, nil
}

// standing goes by the options and by what the job's id has been answered for.
func (b *Batch) standing(job *wire.Job, fingerprint string, a answer) Standing {
	if a.seq == 0 {
		return Queued
	}
	sameInput := a.fingerprint == store.DigestOf(fingerprint)
	named := a.seq == job.After
	switch {
	case sameInput && (named || a.seq <= b.options.Stale || a.kind.Value().abandoned):
		return b.redo(job, a.kind.Value())
	case sameInput:
		return Answered
	case named || b.options.Replace:
		return Redone
	}
	return Conflicting
}

// redo is the standing of a job that is to be done anew, unless a reviewer's decision stands in the way.
func (b *Batch) redo(job *wire.Job, kind answerKind) Standing {
	retried := job.Retry != nil && kind.status == repair.Fallback
	switch {
	case !kind.decided || retried || b.options.ReplaceDecisions:
		return Redone
	case kind.status == wire.StatusDiscarded:
		return Answered
	}
	return Rechecked
}

// standingToday is the standing of an answered job, once a result from another version of the task has been judged.
func (b *Batch) standingToday(ctx context.Context, job *wire.Job, a answer) (Standing, error) {
	kind := a.kind.Value()
	if wire.KindOf(kind.status) != wire.Results {
		return Answered, nil
	}
	current, err := b.checker.IsCurrent(ctx, b.task, kind.taskVersion)
	if current || err != nil {
		return Answered, err
	}
	r, err := b.client.current(ctx, b.task, wire.Key(string(job.ID)))
	if err != nil {
		return Answered, err
	}
	o, err := b.client.load(ctx, r)
	if o == nil || r.Seq != a.seq { // it has been replaced just now
		return Answered, err
	}
	finding, err := b.checker.Check(ctx, o, job)
	switch finding {
	case recheck.Fails:
		return b.redo(job, kind), err
	case recheck.Unknown:
		return Rechecked, err
	}
	return Answered, err
}

// aim points a job and its ticket at the outcome that its id has, as its standing requires.
func (b *Batch) aim(job *wire.Job, t *Ticket, seq uint64) {
	stale := max(job.Redo.Stale, b.options.Stale)
	switch t.Standing {
	case Queued:
		job.Redo.ReplaceDecisions = b.options.ReplaceDecisions
	case Answered:
		job.After = 0
	case Redone:
		job.After = seq
		job.Redo = wire.Redo{ReplaceDecisions: b.options.ReplaceDecisions, OwnModel: job.Redo.OwnModel}
	case Rechecked:
		job.After = 0
		job.Redo = wire.Redo{Recheck: seq, ReplaceDecisions: b.options.ReplaceDecisions}
		t.Recheck = true
	}
	job.Redo.Stale = stale
	t.After = job.Replaces()
}
