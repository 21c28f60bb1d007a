package stats

import (
	"context"
	"sync"
	"time"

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
	scan := store.Scan{Follow: true, CaughtUp: func() { l.setState(true, "") }}
	for {
		err := l.store.Outcomes.Scan(ctx, scan, func(r *store.Record) error {
			body, err := bodyOf(ctx, l.store, r)
			if err == nil {
				l.add(r.Seq, body)
				scan.From = r.Seq + 1
			}
			return err
		})
		if err != nil && ctx.Err() == nil {
			l.setState(false, err.Error())
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(retryDelay):
		}
	}
}

func (l *Live) setState(caughtUp bool, trouble string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.caughtUp, l.trouble = caughtUp, trouble
}

func (l *Live) add(seq uint64, body []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tally.advance(time.Now())
	l.tally.add(seq, body)
}

// Report answers from memory. Time is kept by the minute for two hours, by the
// hour for eight days and by the day beyond, and the query's ends widen to match.
func (l *Live) Report(q Query) Report {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tally.advance(time.Now())
	report := l.tally.report(q)
	report.CaughtUp, report.Trouble = l.caughtUp, l.trouble
	return report
}
