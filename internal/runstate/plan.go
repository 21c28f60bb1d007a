package runstate

import (
	"context"
	"maps"
	"strings"
	"time"

	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/jobfile"
	"github.com/emend/emend/internal/store"
)

// Options say what a run does anew although it is saved.
type Options struct {
	// Fresh ignores the models' answers.
	Fresh bool

	// ReplaceDecisions ignores reviewers' approvals and discards.
	ReplaceDecisions bool
}

// Plan is what a run has to do. Submit [Plan.Records] under it.
type Plan struct {
	jobfile.Plan

	info    *runInfo
	records jobfile.Records

	// rows has each of the input's jobs, by key.
	rows map[store.Digest]row

	retries retries

	// moved has, for each job whose outcome has gone to another id, that outcome's sequence.
	moved map[jobRef]uint64

	// closed has the sequences of the review items whose ids have been given another outcome.
	closed map[uint64]bool
}

// row is what a plan knows of one job.
type row struct {
	input store.Digest

	// seq is that of the current outcome under the row's id, if any. Unless that is up to date, the job replaces it.
	seq      uint64
	upToDate bool

	// matched says that the outcome is up to date, or is a decision, so that no other need be looked for.
	matched bool

	// decided says that a reviewer has decided the matched outcome, and open that it waits for one.
	decided, open bool
	decidedAt     time.Time

	// takesDecision says that the row may have a decision that was made under another id.
	takesDecision bool
}

// need is what a row that is not matched looks for.
type need struct {
	input         store.Digest
	takesDecision bool
}

func (r row) need() need { return need{r.input, r.takesDecision} }

// Prepare readies the folder for a run, before its worker starts. It makes each
// row's saved outcome the current one of its id, and makes no call.
//
// What earlier runs left queued is dropped, since the rows that are still wanted
// come again, and go on from their checkpoints with no crash held against them.
func (f *Folder) Prepare(ctx context.Context, setup Setup, records jobfile.Records, o Options) (*Plan, error) {
	task := f.config.Task
	info, err := f.begin(ctx, setup, o)
	if err != nil {
		return nil, err
	}
	var freshAfter uint64
	if o.Fresh {
		freshAfter = *info.FreshAfter
	}
	own, err := f.readIndex(ctx, info, setup, freshAfter)
	if err != nil {
		return nil, err
	}
	known, err := f.knownKeys(ctx, own)
	if err != nil {
		return nil, err
	}
	p := &Plan{
		Plan: jobfile.Plan{Task: task, Options: client.Options{Replace: true, ReplaceDecisions: o.ReplaceDecisions}},
		info: info, records: named(records, known),
		rows: map[store.Digest]row{}, moved: map[jobRef]uint64{}, closed: map[uint64]bool{},
	}
	p.retries, err = queuedRetries(ctx, f.store, task)
	if err != nil {
		return nil, err
	}
	matcher := &matcher{plan: p, setup: setup, options: o, own: own}
	if err := matcher.matchByID(ctx); err != nil {
		return nil, err
	}
	if err := matcher.matchByInput(ctx, own); err != nil {
		return nil, err
	}
	if f.cache != nil {
		if err := f.cache.exchange(ctx, f, matcher); err != nil {
			return nil, err
		}
	}
	maps.DeleteFunc(p.retries, p.isOvertaken)
	f.plan = p
	return p, resetQueue(ctx, f.store, task, p.retries, true)
}

// begin notes the start of a run, and drops the progress that was made for another task or other models.
func (f *Folder) begin(ctx context.Context, setup Setup, o Options) (*runInfo, error) {
	task := f.config.Task
	info, err := f.ownRunInfo(ctx)
	if err != nil {
		return nil, err
	}
	last, err := f.store.Outcomes.LastSeq(ctx)
	if err != nil {
		return nil, err
	}
	resumes := info.begin(setup, o.Fresh, last)
	if err := clearQueue(ctx, f.store, task, info, resumes); err != nil {
		return nil, err
	}
	if err := f.store.State.Drop(ctx, store.PauseKey+task); err != nil {
		return nil, err
	}
	if o.ReplaceDecisions {
		info.ReplacedAt = time.Now()
	}
	info.QueueCleared = false
	return info, info.save(ctx, f.store, task)
}

// knownKeys returns the keys that have an outcome or a checkpoint.
func (f *Folder) knownKeys(ctx context.Context, own *index) (map[store.Digest]bool, error) {
	known := make(map[store.Digest]bool, len(own.current))
	for key := range own.current {
		known[key] = true
	}
	names, err := f.store.Checkpoints.Keys(ctx, f.config.Task+".>")
	for name := range names {
		key, _, _ := strings.Cut(strings.TrimPrefix(name, f.config.Task+"."), ".")
		known[store.DigestOf(key)] = true
	}
	return known, err
}

// isOvertaken says that the id of a retry's item has another input or another outcome now.
func (p *Plan) isOvertaken(item uint64, retry *wire.Job) bool {
	ref := refOf(retry)
	r, isRow := p.rows[ref.key]
	if !isRow {
		return p.moved[ref] >= item
	}
	return r.seq != item || r.input != ref.input
}

// Records reads the input again, with each job set to replace the outcome that is out of date.
func (p *Plan) Records() jobfile.Records {
	return func(yield func(jobfile.Record, error) bool) {
		for r, err := range p.records {
			if err == nil && r.Err == nil {
				p.adjust(&r.Job)
			}
			if !yield(r, err) {
				return
			}
		}
	}
}

// adjust sets which outcome a row's job replaces, or puts a reviewer's queued retry in the job's place.
func (p *Plan) adjust(job *wire.Job) {
	if p.info.FreshAfter != nil {
		job.Redo.Stale = *p.info.FreshAfter
	}
	r := p.rows[keyOf(job.ID)]
	if retry := p.retries[r.seq]; retry != nil && retry.Fingerprint() == job.Fingerprint() {
		meta := job.Meta
		*job = *retry
		job.Meta = meta
	} else if !r.upToDate {
		job.After = r.seq
	}
}

// uses says that an outcome is one that the run has written to its output.
func (p *Plan) uses(r *store.Record) bool {
	row := p.rows[refOfRecord(r).key]
	return row.upToDate && row.seq == r.Seq
}

// supersedes says that an outcome has moved to another id, or is a review item whose id has another outcome.
func (p *Plan) supersedes(r *store.Record) bool {
	return r.Seq <= p.moved[refOfRecord(r)] || p.closed[r.Seq]
}
