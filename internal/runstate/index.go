package runstate

import (
	"context"
	"encoding/hex"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

// digest is a key or a fingerprint, in half the room of its text.
type digest [16]byte

func digestOf(text string) digest {
	var d digest
	b, _ := hex.DecodeString(text) // what is not a digest matches none
	copy(d[:], b)
	return d
}

func keyOf(id wire.ID) digest { return digestOf(wire.Key(string(id))) }

// jobRef is an id with one input.
type jobRef struct{ key, input digest }

func refOf(job *wire.Job) jobRef { return jobRef{keyOf(job.ID), digestOf(job.Fingerprint())} }

func refOfRecord(r *store.Record) jobRef {
	return jobRef{digestOf(r.Key()), digestOf(r.Fingerprint())}
}

// entry is what an index knows of an outcome.
type entry struct {
	seq   uint64
	input digest

	// decided says that a reviewer has decided it, and open that it waits for one.
	decided, open bool

	// reusable says that it is a model's answer, to today's task under today's settings.
	reusable bool
}

// index finds a folder's outcomes by id and by input.
type index struct {
	store *store.Store

	// current has each key's latest outcome.
	current map[digest]entry

	// answers and decisions have the sequence of each input's latest that is still good.
	answers, decisions map[digest]uint64
}

// readIndex takes for reusable only the answers that follow the sequence after.
func (f *Folder) readIndex(ctx context.Context, m *mark, maker Maker, after uint64) (*index, error) {
	x := &index{
		store: f.store, current: map[digest]entry{}, answers: map[digest]uint64{}, decisions: map[digest]uint64{},
	}
	decided := map[jobRef]uint64{}
	err := f.store.Outcomes.Scan(ctx, store.Scan{Subjects: []string{f.outcomes()}}, func(r *store.Record) error {
		var o struct {
			ID          wire.ID `json:"id"`
			TaskVersion string  `json:"task_version"`
		}
		if err := json.Unmarshal(r.Data, &o); err != nil {
			return err
		}
		ref := refOfRecord(r)
		if ref.key != keyOf(o.ID) { // a bad job or a conflict, which answers nothing
			return nil
		}
		e := entry{seq: r.Seq, input: ref.input, decided: r.Decided(), open: r.Status() == repair.Fallback}
		sameMaker := o.TaskVersion == maker.Task.Version && m.settingsAt(r.Seq) == maker.Settings
		e.reusable = !e.decided && sameMaker && r.Seq > after
		x.current[ref.key] = e
		if e.reusable {
			x.answers[ref.input] = r.Seq
		}
		if e.decided {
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
