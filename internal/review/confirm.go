package review

import (
	"cmp"
	"context"
	"slices"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
)

// scannedPerLookup is about how many headers a scan reads in the time that one lookup takes.
const scannedPerLookup = 32

// confirm returns those of the items that are still open, each with any retry that is on its way.
// It asks the broker about each that is not known to be untouched.
func (d *Desk) confirm(ctx context.Context, items []Summary, untouched map[uint64]bool) ([]Summary, error) {
	if len(items) == 0 {
		return nil, nil
	}
	queued, err := d.Store.Queue.Counts(ctx)
	if err != nil {
		return nil, err
	}
	items = slices.Clone(items)
	err = forEach(ctx, len(items), func(ctx context.Context, i int) error {
		s := &items[i]
		if untouched[s.Seq] {
			return nil
		}
		r, err := d.Store.Outcomes.Current(ctx, s.Task, s.Key)
		if err != nil || r.Seq != s.Seq {
			s.Seq = 0
			return store.IgnoreMissing(err)
		}
		if queued[s.Task] > 0 { // or else none of its items is being retried
			s.Retrying, err = d.Store.Reviews.Retrying(ctx, r)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(items, func(s Summary) bool { return s.Seq == 0 }), nil
}

// survey confirms the items of one list, some at a time. Once its lookups have cost what a
// scan of the remaining outcomes would, it makes that scan instead.
type survey struct {
	desk    *Desk
	task    string
	lookups uint64

	// untouched holds the sequences of the items that the scan found neither replaced nor retried.
	untouched map[uint64]bool
}

func (v *survey) confirm(ctx context.Context, items []Summary) ([]Summary, error) {
	if v.untouched == nil && v.lookups >= confirmAtOnce && len(items) > 0 {
		last, err := v.desk.Store.Outcomes.LastSeq(ctx)
		from := items[0].Seq
		if err == nil && from+v.lookups*scannedPerLookup >= last {
			err = v.scan(ctx, from)
		}
		if err != nil {
			return nil, err
		}
	}
	v.lookups += uint64(len(items))
	return v.desk.confirm(ctx, items, v.untouched)
}

func (v *survey) scan(ctx context.Context, from uint64) error {
	s := v.desk.Store
	latest := map[entryKey]uint64{}
	v.untouched = map[uint64]bool{}
	subject := s.Layout.Outcomes(wire.AnyKind, cmp.Or(v.task, "*"), "*")
	scan := store.Scan{Subjects: []string{subject}, From: from, HeadersOnly: true}
	err := s.Outcomes.Scan(ctx, scan, func(r *store.Record) error {
		key := keyOf(taskAndKey(r.Subject))
		delete(v.untouched, latest[key])
		if r.Status() == repair.Fallback {
			latest[key] = r.Seq
			v.untouched[r.Seq] = true
		}
		return nil
	})
	if err != nil {
		return err
	}
	retried, err := s.Reviews.Retried(ctx)
	for _, seq := range retried {
		delete(v.untouched, seq)
	}
	return err
}
