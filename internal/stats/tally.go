package stats

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/audit"
	"github.com/emend/emend/repair"
)

const day = 24 * time.Hour

// place names a cell.
type place struct {
	task, version, model string
	at                   time.Time
}

// tally sorts runs into cells, which widen as they age so that there are few.
type tally struct {
	now    time.Time
	widest time.Duration
	only   Query
	cells  map[place]*sums

	// counted holds the fallbacks that have been seen, in the stream or in a successor.
	counted    seqSet
	unreadable int64

	audits audit.Ledger

	// scratch saves allocations, which are most of the cost of a long scan.
	scratch outcome
}

// lenient skips a check that the writer has made.
var lenient = jsontext.AllowDuplicateNames(true)

func newTally(now time.Time) *tally {
	return &tally{now: now, widest: day, cells: map[place]*sums{}, counted: seqSet{}}
}

// width is that of the cell that holds a moment. It changes only at the edge of the wider cell.
func (t *tally) width(at time.Time) time.Duration { return t.unit(at, day, 30*day) }

// step is that of a series which starts at a moment. It is never less than the width of its cells.
func (t *tally) step(at time.Time) time.Duration { return t.unit(at, 2*time.Hour, 8*day) }

func (t *tally) unit(at time.Time, byMinute, byHour time.Duration) time.Duration {
	switch {
	case !at.Before(t.now.Add(-byMinute).Truncate(time.Hour)):
		return time.Minute
	case !at.Before(t.now.Add(-byHour).Truncate(day)):
		return time.Hour
	}
	return t.widest
}

// advance moves the clock, and merges the cells that have aged.
func (t *tally) advance(now time.Time) {
	sameHour := now.Unix()/3600 == t.now.Unix()/3600
	t.now = now
	if sameHour {
		return
	}
	old := t.cells
	t.cells = map[place]*sums{}
	for p, s := range old {
		t.cell(p).merge(s)
	}
}

func (t *tally) cell(p place) *sums {
	p.at = p.at.UTC().Truncate(t.width(p.at))
	return entry(t.cells, p)
}

// add counts a stored outcome, and those of the fallbacks before it that were not seen themselves.
func (t *tally) add(seq uint64, body []byte) {
	if body == nil {
		return
	}
	o := &t.scratch
	*o = outcome{run: run{History: o.History[:0]}}
	if err := json.Unmarshal(body, o, lenient); err != nil || o.Format > wire.Format || o.Status == "" {
		t.unreadable++
		return
	}
	t.addAudits(o, body)
	for i := range o.Earlier {
		e := &o.Earlier[i]
		isNew := t.counted.add(e.Seq)
		if isNew {
			e.Status = repair.Fallback
			t.count(o.Task, e)
		}
	}
	if o.refiled() || o.repeats() {
		return
	}
	isNew := o.Status != repair.Fallback || t.counted.add(seq)
	if isNew {
		t.count(o.Task, &o.run)
	}
}

func (t *tally) count(task string, r *run) {
	p := place{task: task, at: r.Time}
	if task != wire.InlineTask { // where each job may bring a version of its own
		p.version = r.TaskVersion
	}
	if len(r.History) > 0 {
		p.model = r.History[0].Model
	} else if r.Original != nil {
		p.model = r.Original.Model
	}
	if !r.reopensApproval() && t.only.keeps(p, time.Nanosecond) {
		t.cell(p).add(r)
	}
}

// seqSet holds stream sequences, at a bit each where they are dense.
type seqSet map[uint64]uint64

// add reports whether seq is new.
func (s seqSet) add(seq uint64) bool {
	word, bit := s[seq/64], uint64(1)<<(seq%64)
	s[seq/64] = word | bit
	return word&bit == 0
}

// entry returns the value at a key, which it makes if need be.
func entry[K comparable, V any](m map[K]*V, key K) *V {
	v := m[key]
	if v == nil {
		v = new(V)
		m[key] = v
	}
	return v
}
