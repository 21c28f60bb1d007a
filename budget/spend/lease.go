package spend

import (
	"maps"
	"time"
)

// lease is one worker's part of a cap that the fleet shares. The worker asks for
// it on the board ahead of need, and may use it once the board has played the
// request back with room for it beside all earlier ones. So two workers never
// have the same money, and a worker that dies has spent no more than its lease.
type lease struct {
	asked, granted int64

	need        int64     // the worst case of the last call that had to wait
	spentBefore int64     // the spending when the lease was last asked for
	lastUsed    time.Time // when a call last reserved

	othersSpent, othersLeased int64
	othersShort               bool
}

// entry is a worker's line on the board for one cap.
type entry struct {
	Period int64 `json:"window"` // its start, in Unix time
	Spent  int64 `json:"spent"`
	Lease  int64 `json:"claim"`

	// Short asks the others to give back what they have leased in advance.
	Short bool `json:"short,omitzero"`
}

// statement is all of a worker's entries.
type statement struct {
	At      time.Time        `json:"at"`
	Seq     int              `json:"seq"`
	Entries map[string]entry `json:"claims"`

	// Batch says that the statement is of no worker, but of a [Batch], whose lease is not yet spent.
	Batch bool `json:"batch,omitzero"`
}

// silent says that the worker has died, or has nothing leased in advance.
func (s statement) silent(now time.Time) bool { return now.Sub(s.At) > 3*idleInterval }

// leases is a tracker's view of the board.
type leases struct {
	others map[string]statement

	// last is this worker's latest statement, which is unconfirmed until the board plays it back.
	last        statement
	unconfirmed bool
}

// nextStatement returns what to put on the board, and whether that is worth a write.
// A final statement gives back all that is not spent.
func (t *Tracker) nextStatement(now time.Time, final bool) (statement, bool) {
	age := now.Sub(t.last.At)
	if t.unconfirmed && !final && age < writeTimeout {
		return statement{}, false
	}
	t.sumOthers(now)
	s := statement{At: now, Seq: t.last.Seq + 1, Entries: map[string]entry{}}
	var wantsMore, hasAdvance bool
	for _, a := range t.accounts {
		if !a.shared || a.limit == 0 {
			continue
		}
		e := entry{Period: a.start.Unix(), Spent: a.spent, Lease: a.spent + a.reserved}
		if !final {
			a.addAdvance(&e, t.waiting, t.activeWorkers(now), now)
		}
		a.asked = e.Lease
		a.granted = min(a.granted, e.Lease)
		a.spentBefore = a.spent
		if e.Lease > 0 || e.Short {
			s.Entries[a.name] = e
		}
		wantsMore = wantsMore || a.asked > a.granted
		hasAdvance = hasAdvance || e.Lease > e.Spent
	}
	changed := !maps.Equal(s.Entries, t.last.Entries)
	signOfLife := hasAdvance && age >= idleInterval
	if !t.unconfirmed && !wantsMore && !changed && !signOfLife {
		return s, false
	}
	t.last = s
	t.unconfirmed = true
	return s, true
}

// addAdvance raises a lease by what the waiting calls need and a little ahead,
// up to an even share of what is free.
func (a *account) addAdvance(e *entry, waiting, workers int, now time.Time) {
	if waiting == 0 {
		a.need = 0
	}
	free := a.limit - a.othersLeased - e.Lease
	if a.need > max(free, 0) {
		e.Short = true
		return
	}
	advance := float64(waiting) * float64(a.need)
	if inUse := now.Sub(a.lastUsed) < time.Minute; inUse && !a.othersShort {
		advance += float64(a.limit/100+a.reserved) + 2*float64(a.spent-a.spentBefore)
	}
	evenShare := float64(free / int64(workers))
	e.Lease += max(int64(min(advance, evenShare)), a.need)
}

func (t *Tracker) activeWorkers(now time.Time) int {
	n := 1
	for _, s := range t.others {
		if !s.silent(now) {
			n++
		}
	}
	return n
}

// hear takes a worker's statement from the board; nil means that it is gone.
func (t *Tracker) hear(worker string, s *statement, now time.Time) {
	if s == nil {
		delete(t.others, worker)
	} else if worker != t.worker {
		t.others[worker] = *s
	}
	t.sumOthers(now)
	if worker == t.worker && s != nil && s.Seq == t.last.Seq {
		t.confirm()
	}
	t.wake()
}

// confirm grants each lease that has room beside those that came before it on the board.
func (t *Tracker) confirm() {
	t.unconfirmed = false
	for _, a := range t.accounts {
		if a.asked <= a.limit-a.othersLeased {
			a.granted = a.asked
		}
	}
}

// sumOthers adds up the other workers' entries. One that is silent may have spent all of its lease.
func (t *Tracker) sumOthers(now time.Time) {
	for _, a := range t.accounts {
		a.roll(now)
		a.othersSpent = 0
		a.othersLeased = 0
		a.othersShort = false
		for _, s := range t.others {
			e, found := s.Entries[a.name]
			if !found || e.Period != a.start.Unix() {
				continue
			}
			if s.silent(now) && !s.Batch {
				e = entry{Spent: e.Lease, Lease: e.Lease}
			}
			a.othersSpent += e.Spent
			a.othersLeased += e.Lease
			a.othersShort = a.othersShort || e.Short
		}
	}
}
