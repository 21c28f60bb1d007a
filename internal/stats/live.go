package stats

import (
	"context"
	"sync"
	"time"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
)

const retryDelay = time.Second

// Live keeps the numbers current, so that a report costs no scan. It is safe for concurrent use.
type Live struct {
	store *store.Store

	mu       sync.Mutex
	tally    *tally
	caughtUp bool
	trouble  string
}

// NewLive starts nothing: call [Live.Run].
func NewLive(s *store.Store) *Live { return &Live{store: s, tally: newTally(time.Now())} }

// Run follows the outcomes until ctx ends. After a failure it goes on where it stopped.
func (l *Live) Run(ctx context.Context) {
	for ctx.Err() == nil {
		l.follow(ctx)
	}
}

// follow counts the outcomes from the first on. It returns when a result is reopened, since
// that deletes an outcome which has been counted, and no other tells what it had.
func (l *Live) follow(ctx context.Context) {
	t := newTally(time.Now())
	l.mu.Lock()
	if !l.caughtUp { // or else the earlier numbers serve until these are whole
		l.tally = t
	}
	l.mu.Unlock()

	var known uint64 // the last outcome that was there before any was counted
	scan := store.Scan{Follow: true, CaughtUp: func() { l.setState(t, true, "") }}
	visit := func(r *store.Record) error {
		if r.Seq > known && r.Header.Get(wire.HeaderReason) == string(wire.ReasonReopened) {
			return store.ErrStop
		}
		body, err := bodyOf(ctx, l.store, r)
		if err == nil {
			l.add(t, r.Seq, body)
			scan.From = r.Seq + 1
		}
		return err
	}
	for {
		var err error
		if scan.From == 0 {
			known, err = l.store.Outcomes.LastSeq(ctx)
		}
		if err == nil {
			err = l.store.Outcomes.Scan(ctx, scan, visit)
		}
		if err == nil || ctx.Err() != nil {
			return
		}
		l.setState(t, false, err.Error())
		select {
		case <-ctx.Done():
			return
		case <-time.After(retryDelay):
		}
	}
}

func (l *Live) setState(t *tally, caughtUp bool, trouble string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tally = t
	l.caughtUp, l.trouble = caughtUp, trouble
}

func (l *Live) add(t *tally, seq uint64, body []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t.advance(time.Now())
	t.add(seq, body)
}

// Report answers from memory. Time is kept by the minute for a day, by the
// hour for 30 days and by the day beyond, and the query's ends widen to match.
func (l *Live) Report(q Query) Report {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tally.advance(time.Now())
	report := l.tally.report(q)
	report.CaughtUp, report.Trouble = l.caughtUp, l.trouble
	return report
}
