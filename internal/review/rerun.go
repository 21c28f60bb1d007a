package review

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

// Rerun says which jobs to do anew, and how.
type Rerun struct {
	Task string

	// Since leaves out the jobs whose outcome is older. Zero means none.
	Since time.Duration

	// Model replaces the task's ladder and any job's own model, this once.
	Model string

	// DryRun only counts.
	DryRun bool

	// Changed is told of each job that comes out otherwise than before.
	Changed func(Change) error
}

// RerunTally counts what became of a task's jobs. Each is in one of the counts from Same to Dropped.
type RerunTally struct {
	// Jobs were sent to the workers, or would be.
	Jobs int `json:"jobs"`

	Same    int `json:"same"`
	Changed int `json:"changed"`

	// Decided jobs have a reviewer's decision, which stands.
	Decided int `json:"decided"`

	NotKept int `json:"not_kept"`

	// Dropped jobs were cancelled or forgotten meanwhile.
	Dropped int `json:"dropped"`

	// InReview is how many of Jobs have ended as review items.
	InReview int `json:"in_review"`
}

// The most that is read and submitted at a time. Two such rounds are under way at once.
const (
	roundJobs  = 1024
	roundBytes = 32 << 20
)

// rerunning is a [Rerun] under way.
type rerunning struct {
	Rerun
	desk   *Desk
	client *client.Client
	batch  *client.Batch
	tally  RerunTally

	// stale is the task's last outcome from before, up to which no answer is reused.
	stale uint64
}

// redo is one job to be done anew, with what it had before.
type redo struct {
	job     *wire.Job
	status  repair.Status
	value   json.RawMessage
	decided bool
}

// round is jobs that have been submitted together.
type round struct {
	redos   []redo
	tickets []client.Ticket
}

// Rerun has the workers do a task's kept jobs anew, oldest first, and waits for
// them. The tally holds after an error too. With nothing kept that is a [store.ErrNotKept].
func (d *Desk) Rerun(ctx context.Context, rerun Rerun) (RerunTally, error) {
	if err := d.allow(Changes{Model: rerun.Model}); err != nil {
		return RerunTally{}, err
	}
	c, err := client.New(ctx, d.Store.Conn(), d.Store.Layout)
	if err != nil {
		return RerunTally{}, err
	}
	r := &rerunning{Rerun: rerun, desk: d, client: c, batch: c.Batch(rerun.Task, client.Options{})}
	seqs, err := r.currentOutcomes(ctx)
	if len(seqs) > 0 {
		r.stale = seqs[len(seqs)-1]
	}
	if err == nil {
		err = r.run(ctx, seqs)
	}
	if err == nil && r.tally.Jobs+r.tally.Decided == 0 {
		err = store.ErrNotKept
	}
	return r.tally, err
}

// currentOutcomes returns the sequence of each job's latest outcome, in order.
func (r *rerunning) currentOutcomes(ctx context.Context) ([]uint64, error) {
	s := r.desk.Store
	scan := store.Scan{Subjects: []string{s.Layout.Outcomes(wire.AnyKind, r.Task, "*")}, HeadersOnly: true}
	if r.Since > 0 {
		scan.Since = time.Now().Add(-r.Since)
	}
	latest := map[entryKey]uint64{}
	err := s.Outcomes.Scan(ctx, scan, func(record *store.Record) error {
		latest[keyOf(taskAndKey(record.Subject))] = record.Seq
		return nil
	})
	return slices.Sorted(maps.Values(latest)), err
}

func (r *rerunning) run(ctx context.Context, seqs []uint64) error {
	var underWay round
	modelWorks := r.Model == "" || r.DryRun
	for len(seqs) > 0 {
		most := roundJobs
		if !modelWorks { // the workers may not have it, and would then file every job as a bad one
			most = 1
		}
		redos, rest, err := r.readRound(ctx, seqs, most)
		if err != nil {
			return err
		}
		seqs = rest
		next, err := r.submit(ctx, redos)
		if err != nil {
			return err
		}
		if !modelWorks {
			underWay, next = next, round{}
			modelWorks = len(redos) > 0 && !redos[0].decided
		}
		if err := r.await(ctx, underWay); err != nil {
			return err
		}
		underWay = next
	}
	return r.await(ctx, underWay)
}

// readRound reads up to most jobs from the front of seqs, and returns the sequences that are left.
func (r *rerunning) readRound(ctx context.Context, seqs []uint64, most int) (redos []redo, rest []uint64, _ error) {
	size := 0
	for len(seqs) > 0 && len(redos) < most && size < roundBytes {
		n := min(len(seqs), most-len(redos), inFlight)
		if size > len(redos)*(roundBytes/inFlight) { // the jobs are large
			n = 1
		}
		read := make([]redo, n)
		failures := make([]error, n)
		err := forEach(ctx, n, func(ctx context.Context, i int) error {
			read[i], failures[i] = r.read(ctx, seqs[i])
			return nil
		})
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, nil, err
		}
		for i, one := range read {
			if err := r.countSkipped(failures[i]); err != nil {
				return nil, nil, err
			}
			if one.job != nil {
				redos = append(redos, one)
				size += one.job.Size() + len(one.value)
			}
		}
		seqs = seqs[n:]
	}
	return redos, seqs, nil
}

// errStands is the error of reading a job that a reviewer has discarded or reopened.
var errStands = errors.New("a reviewer's decision stands")

func (r *rerunning) countSkipped(why error) error {
	switch {
	case errors.Is(why, errStands):
		r.tally.Decided++
	case errors.Is(why, store.ErrNotKept):
		r.tally.NotKept++
	default:
		return store.IgnoreMissing(why) // missing: replaced or forgotten just now
	}
	return nil
}

// read returns the job of the outcome at seq. It has none if the outcome is not that of an id.
func (r *rerunning) read(ctx context.Context, seq uint64) (redo, error) {
	s := r.desk.Store
	record, err := s.Outcomes.At(ctx, seq)
	if err != nil {
		return redo{}, err
	}
	o, err := s.Outcomes.Load(ctx, record)
	if err != nil || o.Key != wire.Key(o.ID) {
		return redo{}, err
	}
	if o.Status == wire.StatusDiscarded || o.Reason == wire.ReasonReopened {
		return redo{}, errStands
	}
	job := o.Job
	if job == nil {
		kept, err := s.Kept.Get(ctx, o)
		if err != nil {
			return redo{}, err
		}
		job = kept.Job
		job.Meta = o.Meta
	}
	if job.Validator != nil { // which only its caller has
		return redo{}, store.ErrNotKept
	}
	job.After = seq
	job.Redo.Stale = r.stale
	if job.Deadline.Before(time.Now()) {
		job.Deadline = time.Time{}
	}
	if r.Model != "" && !o.Decided() {
		job.Redo.OwnModel = cmp.Or(job.Model, wire.TaskModels)
		job.Model = r.Model
	}
	return redo{job: job, status: o.Status, value: o.ValueOrCandidate(), decided: o.Decided()}, nil
}

func (r *rerunning) submit(ctx context.Context, redos []redo) (round, error) {
	if r.DryRun || len(redos) == 0 {
		r.tally.Jobs += len(redos)
		return round{}, nil
	}
	jobs := make([]wire.Job, len(redos))
	for i := range redos {
		jobs[i] = *redos[i].job
		redos[i].job = nil
	}
	tickets, err := r.batch.Submit(ctx, jobs)
	r.tally.Jobs += len(tickets)
	return round{redos: redos, tickets: tickets}, err
}

// await compares the outcomes of a round with those before.
func (r *rerunning) await(ctx context.Context, rd round) error {
	for done := 0; done < len(rd.tickets); {
		for o, err := range r.client.WaitAll(ctx, rd.tickets[done:]) {
			if err == nil {
				err = r.compare(rd.redos[done], o)
			}
			if errors.Is(err, client.ErrDropped) {
				r.tally.Dropped++
			} else if err != nil {
				return err
			}
			done++
		}
	}
	return nil
}

func (r *rerunning) compare(before redo, now *wire.Outcome) error {
	if now.Reason == wire.ReasonBadJob {
		return fmt.Errorf("the workers refuse job %.80q, whose outcome stays: %s", now.ID, now.Detail)
	}
	if now.Status == repair.Fallback {
		r.tally.InReview++
	}
	change, differs := changeOf(before.status, before.value, now)
	isNewCopy := now.Reused != "" && !before.decided // of another job's approval
	decisionStands := now.Status == wire.StatusApproved && !isNewCopy || now.Status == wire.StatusDiscarded
	switch {
	case decisionStands:
		r.tally.Decided++
	case !differs:
		r.tally.Same++
	default:
		r.tally.Changed++
		return r.Changed(change)
	}
	return nil
}
