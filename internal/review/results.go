package review

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
)

// A search reads the stream backward, in stretches that grow from the first size to the last.
const (
	firstStretch = 256
	lastStretch  = 16384
)

// Search asks for results.
type Search struct {
	// Task, unless empty, is theirs. Text, unless empty, is in their id or their value, in any letter case.
	Task, Text string

	// Before, unless zero, is the sequence that they precede.
	Before uint64

	Limit int

	// Patience is how long to go on looking for as many as Limit.
	Patience time.Duration
}

// Found is what a [Search] has found so far.
type Found struct {
	// Results are the newest first, and have no job.
	Results []*wire.Outcome

	// Next, unless zero, is the Before of a search among the older ones.
	Next uint64
}

// Results searches the results that are their jobs' current outcomes.
func (d *Desk) Results(ctx context.Context, s Search) (Found, error) {
	if err := (Filter{Task: s.Task}).Validate(); err != nil {
		return Found{}, err
	}
	last, err := d.Store.Outcomes.LastSeq(ctx)
	if err != nil {
		return Found{}, err
	}
	found := Found{Next: min(cmp.Or(s.Before, last+1), last+1)}
	deadline := time.Now().Add(s.Patience)
	for stretch := uint64(firstStretch); found.Next > 1; stretch = min(4*stretch, lastStretch) {
		from := found.Next - min(stretch, found.Next-1)
		seqs, err := d.matchResults(ctx, s, from, found.Next)
		if err != nil {
			return Found{}, err
		}
		for _, seq := range slices.Backward(seqs) {
			if len(found.Results) == s.Limit {
				found.Next = seq + 1
				return found, nil
			}
			o, err := d.currentAt(ctx, seq)
			if store.IgnoreMissing(err) != nil {
				return Found{}, err
			}
			if err == nil {
				o.Job = nil
				found.Results = append(found.Results, o)
			}
		}
		found.Next = from
		if time.Now().After(deadline) {
			break
		}
	}
	if found.Next == 1 {
		found.Next = 0
	}
	return found, nil
}

// matchResults returns the sequences, from one and before another, of the results that have the search's text.
func (d *Desk) matchResults(ctx context.Context, s Search, from, before uint64) (seqs []uint64, _ error) {
	text := searchText(s.Text)
	subject := d.Store.Layout.Outcomes(wire.Results, cmp.Or(s.Task, "*"), "*")
	scan := store.Scan{Subjects: []string{subject}, From: from, HeadersOnly: text == ""}
	err := d.Store.Outcomes.Scan(ctx, scan, func(r *store.Record) error {
		if r.Seq >= before {
			return store.ErrStop
		}
		if text != "" {
			o, err := d.Store.Outcomes.Load(ctx, r)
			if err != nil || !containsText(o.ID, text) && !valueContains(parse(o.Value), text) {
				return store.IgnoreMissing(err)
			}
		}
		seqs = append(seqs, r.Seq)
		return nil
	})
	return seqs, err
}

// valueContains looks in a value's strings and numbers, and not in its keys.
func valueContains(value any, text string) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, member := range value {
			if valueContains(member, text) {
				return true
			}
		}
		return false
	case []any:
		return slices.ContainsFunc(value, func(entry any) bool { return valueContains(entry, text) })
	case string:
		return containsText(value, text)
	}
	return strings.Contains(string(encode(value)), text)
}

// currentAt returns the outcome at a sequence, or [store.ErrNotFound] if it is gone or has been replaced.
func (d *Desk) currentAt(ctx context.Context, seq uint64) (*wire.Outcome, error) {
	r, err := d.Store.Outcomes.At(ctx, seq)
	if err != nil {
		return nil, err
	}
	task, key := taskAndKey(r.Subject)
	current, err := d.Store.Outcomes.Current(ctx, task, key)
	if err != nil {
		return nil, err
	}
	if current.Seq != seq {
		return nil, store.ErrNotFound
	}
	return d.Store.Outcomes.Load(ctx, r)
}

// Record returns a job's current outcome, of any kind. Unless seq is zero it must be the one at that sequence.
func (d *Desk) Record(ctx context.Context, task, key string, seq uint64) (*store.Record, error) {
	if wire.ValidTask(task) != nil || !wire.IsKey(key) {
		return nil, &ClosedError{}
	}
	r, err := d.current(ctx, task, key)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil, &ClosedError{}
	case err != nil:
		return nil, err
	case seq != 0 && r.Seq != seq:
		return nil, d.closedBy(ctx, r)
	}
	return r, nil
}
