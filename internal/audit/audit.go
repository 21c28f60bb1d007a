// Package audit reads what reviewers made of the values that were picked at random.
//
// A value is right if it was approved as it stood. It is wrong if it was
// changed or discarded. An item that is still open counts for nothing.
package audit

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/confidence"
)

// Sample is the decided audits of one task version, with the same models, threshold and promise.
type Sample struct {
	Task, Version string
	repair.Audit

	// Verdicts are in the order in which the values were picked.
	Verdicts []Verdict
}

// Verdict is one decided audit.
type Verdict struct {
	// Confidence is nil if the task gave no scores.
	Confidence *float64
	Wrong      bool

	// Model and Time are those of the job, as stats count it.
	Model string
	Time  time.Time

	seq uint64
}

// Wrong counts the values that were not approved as they stood.
func (s *Sample) Wrong() (n int) {
	for _, v := range s.Verdicts {
		if v.Wrong {
			n++
		}
	}
	return n
}

// Broken reports whether the sample shows clearly that its promise is not kept.
func (s *Sample) Broken() bool {
	wrong := make([]bool, len(s.Verdicts))
	for i, v := range s.Verdicts {
		wrong[i] = v.Wrong
	}
	return s.MaxWrong > 0 && confidence.Broken(wrong, s.MaxWrong)
}

// IsOf reports whether the sample was drawn from this version of the task, on its present models.
func (s *Sample) IsOf(t *repair.Task) bool {
	return s.Task == t.Name && s.Version == t.Version && slices.Equal(s.Models, t.ModelIDs())
}

// Ledger sorts decided audits into samples. The zero value is empty.
type Ledger struct{ pages map[pageKey]*page }

type pageKey struct {
	task, version, models string
	threshold, maxWrong   float64
}

// A page has one verdict for each input. Copies of an input are picked
// together and are right or wrong together, so they are no further evidence.
type page struct {
	audit   repair.Audit
	byInput map[string]Verdict
}

// Add notes the audits that an outcome decides, and reports whether any value was wrong.
func (l *Ledger) Add(o *wire.Outcome) (foundWrong bool) {
	if !isDecision(o.Status) || (o.Decision != nil && o.Decision.Action == wire.ActionRetry) {
		return false
	}
	for _, item := range o.Earlier {
		if item.Audit == nil {
			continue
		}
		upheld := o.Status == wire.StatusApproved && sameValue(item.Candidate, o.Value)
		v := Verdict{Confidence: item.Confidence, Wrong: !upheld, Time: item.Time, seq: item.Seq}
		if len(item.History) > 0 {
			v.Model = item.History[0].Model
		}
		verdicts := l.page(o.Task, item).byInput
		if first, seen := verdicts[o.Fingerprint]; !seen || v.seq <= first.seq {
			verdicts[o.Fingerprint] = v
			foundWrong = foundWrong || v.Wrong
		}
	}
	return foundWrong
}

func isDecision(s repair.Status) bool { return s == wire.StatusApproved || s == wire.StatusDiscarded }

func sameValue(a, b []byte) bool {
	_, first, errFirst := jsonvalue.Parse(string(a))
	_, second, errSecond := jsonvalue.Parse(string(b))
	return errFirst == nil && errSecond == nil && jsonvalue.Equal(first, second)
}

func (l *Ledger) page(task string, item wire.Earlier) *page {
	a := item.Audit
	key := pageKey{task, item.TaskVersion, strings.Join(a.Models, "\n"), a.Threshold, a.MaxWrong}
	if l.pages == nil {
		l.pages = map[pageKey]*page{}
	}
	if l.pages[key] == nil {
		l.pages[key] = &page{audit: *a, byInput: map[string]Verdict{}}
	}
	return l.pages[key]
}

// Samples lists the samples by task, and then with the most recently drawn last.
func (l *Ledger) Samples() []*Sample {
	var samples []*Sample
	for key, p := range l.pages {
		verdicts := slices.SortedFunc(maps.Values(p.byInput), inOrderPicked)
		samples = append(samples, &Sample{Task: key.task, Version: key.version, Audit: p.audit, Verdicts: verdicts})
	}
	latest := func(s *Sample) uint64 { return s.Verdicts[len(s.Verdicts)-1].seq }
	slices.SortFunc(samples, func(a, b *Sample) int {
		return cmp.Or(cmp.Compare(a.Task, b.Task), cmp.Compare(latest(a), latest(b)))
	})
	return samples
}

func inOrderPicked(a, b Verdict) int { return cmp.Compare(a.seq, b.seq) }

// Scan is the scan that passes all decisions on a task. It leaves out the bodies, which [Ledger.Visit] fetches.
func Scan(s *store.Store, task string) store.Scan {
	return store.Scan{
		Subjects:    []string{s.Layout.Outcomes(wire.Results, task, "*"), s.Layout.Outcomes(wire.Discarded, task, "*")},
		HeadersOnly: true,
	}
}

// Visit is [Ledger.Add] for a record of a [Scan].
func (l *Ledger) Visit(ctx context.Context, s *store.Store, r *store.Record) (foundWrong bool, err error) {
	if !isDecision(r.Status()) {
		return false, nil
	}
	r, err = s.Outcomes.At(ctx, r.Seq)
	if err != nil {
		return false, store.IgnoreMissing(err) // forgotten just now
	}
	o, err := s.Outcomes.Load(ctx, r)
	if err != nil {
		return false, store.IgnoreMissing(err)
	}
	return l.Add(o), nil
}
