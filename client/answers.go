package client

import (
	"context"
	"unique"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

// answer is where an id's outcome is, and what it is for. The zero value is no outcome.
type answer struct {
	seq         uint64
	fingerprint store.Digest

	// Few kinds occur, so a large index shares them.
	kind unique.Handle[answerKind]
}

// answerKind is what an outcome's headers say of it.
type answerKind struct {
	status      repair.Status
	decided     bool
	abandoned   bool
	taskVersion string
}

func answerOf(r *store.Record) answer {
	kind := answerKind{status: r.Status(), decided: r.Decided(), taskVersion: r.TaskVersion()}
	kind.abandoned = r.Header.Get(wire.HeaderReason) == string(wire.ReasonAbandoned)
	return answer{seq: r.Seq, fingerprint: store.DigestOf(r.Fingerprint()), kind: unique.Make(kind)}
}

const (
	// fewLookups are made without a thought, and one lookup costs as much as scanning scanRatio outcomes.
	fewLookups = 64
	scanRatio  = 16
)

// answers finds the outcomes of a task's ids. It looks each one up until that
// has cost as much as reading the headers of them all, and then does that.
type answers struct {
	client *Client
	task   string

	asked  uint64
	stored *uint64
	index  map[store.Digest]answer
}

func (a *answers) find(ctx context.Context, jobs []wire.Job) ([]answer, error) {
	a.asked += uint64(len(jobs))
	if a.asked > fewLookups && a.index == nil {
		if err := a.client.persist(ctx, func() error { return a.indexIfCheaper(ctx) }); err != nil {
			return nil, err
		}
	}
	found := make([]answer, len(jobs))
	if a.index != nil {
		for i, job := range jobs {
			found[i] = a.index[store.DigestOf(wire.Key(string(job.ID)))]
		}
		return found, nil
	}
	return found, a.client.concurrently(ctx, len(jobs), func(ctx context.Context, i int) error {
		if jobs[i].ID == "" {
			return nil
		}
		r, err := a.client.current(ctx, a.task, wire.Key(string(jobs[i].ID)))
		if r != nil {
			found[i] = answerOf(r)
		}
		return err
	})
}

func (a *answers) indexIfCheaper(ctx context.Context) error {
	s := a.client.store
	subject := s.Layout.Outcomes(wire.AnyKind, a.task, "*")
	if a.stored == nil {
		n, err := s.Outcomes.Count(ctx, subject)
		if err != nil {
			return err
		}
		a.stored = &n
	}
	if a.asked*scanRatio < *a.stored {
		return nil
	}
	index := make(map[store.Digest]answer, *a.stored)
	scan := store.Scan{Subjects: []string{subject}, HeadersOnly: true}
	err := s.Outcomes.Scan(ctx, scan, func(r *store.Record) error {
		index[store.DigestOf(r.Key())] = answerOf(r)
		return nil
	})
	if err == nil {
		a.index = index
	}
	return err
}
