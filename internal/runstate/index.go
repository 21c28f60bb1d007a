package runstate

import (
	"context"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

func keyOf(id wire.ID) store.Digest { return store.DigestOf(wire.Key(string(id))) }

// jobRef is an id with one input.
type jobRef struct{ key, input store.Digest }

func refOf(job *wire.Job) jobRef { return jobRef{keyOf(job.ID), store.DigestOf(job.Fingerprint())} }

func refOfRecord(r *store.Record) jobRef {
	return jobRef{store.DigestOf(r.Key()), store.DigestOf(r.Fingerprint())}
}

// entry is what an index knows of an outcome.
type entry struct {
	seq   uint64
	input store.Digest

	// original is the key of the job that it is a copy of, if any.
	original store.Digest

	// decided says that a reviewer has decided it, and open that it waits for one.
	decided, open, approved bool

	// reusable says that it is a model's answer, to today's task under today's settings.
	reusable bool
}

// index finds a folder's outcomes by id and by input.
type index struct {
	store *store.Store

	// current has each key's latest outcome.
	current map[store.Digest]entry

	// answers and decisions have the sequence of each input's latest that is still good.
	// None is a copy, which would pass on a value that has since been corrected or forgotten.
	answers, decisions map[store.Digest]uint64
}

// readIndex takes for reusable only the answers that follow the sequence after.
func (f *Folder) readIndex(ctx context.Context, m *runInfo, setup Setup, after uint64) (*index, error) {
	x := &index{
		store: f.store, current: map[store.Digest]entry{},
		answers: map[store.Digest]uint64{}, decisions: map[store.Digest]uint64{},
	}
	decided := map[jobRef]uint64{}
	err := f.store.Outcomes.Scan(ctx, store.Scan{Subjects: []string{f.outcomes()}}, func(r *store.Record) error {
		var o struct {
			ID          wire.ID `json:"id"`
			TaskVersion string  `json:"task_version"`
			Reused      string  `json:"reused"`
		}
		if err := json.Unmarshal(r.Data, &o); err != nil {
			return err
		}
		ref := refOfRecord(r)
		if ref.key != keyOf(o.ID) { // a bad job or a conflict, which answers nothing
			return nil
		}
		e := entry{
			seq: r.Seq, input: ref.input, original: store.DigestOf(o.Reused),
			decided: r.Decided(), open: r.Status() == repair.Fallback, approved: r.Status() == wire.StatusApproved,
		}
		sameSetup := o.TaskVersion == setup.Task.Version && m.settingsAt(r.Seq) == setup.Settings
		e.reusable = !e.decided && sameSetup && r.Seq > after
		x.current[ref.key] = e
		isCopy := o.Reused != ""
		if e.reusable && !isCopy {
			x.answers[ref.input] = r.Seq
		}
		if e.decided && !isCopy {
			decided[ref] = r.Seq
		} else {
			delete(decided, ref) // the user has had it replaced
		}
		return nil
	})
	for ref, seq := range decided {
		x.decisions[ref.input] = max(x.decisions[ref.input], seq)
	}
	return x, err
}

// correctionOf returns the sequence of an approval that a copy's original has had since, or zero.
func (x *index) correctionOf(copied entry) uint64 {
	original := x.current[copied.original]
	if original.approved && original.input == copied.input && original.seq > copied.seq {
		return original.seq
	}
	return 0
}

// find returns the sequence of the best outcome for a need, or zero.
func (x *index) find(n need) uint64 {
	if seq := x.decisions[n.input]; seq > 0 && n.takesDecision {
		return seq
	}
	return x.answers[n.input]
}

func (x *index) load(ctx context.Context, seq uint64) (*wire.Outcome, error) {
	r, err := x.store.Outcomes.At(ctx, seq)
	if err != nil {
		return nil, err
	}
	return x.store.Outcomes.Load(ctx, r)
}
