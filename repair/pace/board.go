package pace

import (
	"context"
	"encoding/json"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/emend/emend/repair/pace/internal/limiter"
)

const (
	reportPrefix = "pace.rate."

	// A worker reports every busyInterval while it has work, and every idleInterval
	// without. News goes sooner, but never within urgentInterval of the last report.
	busyInterval   = 500 * time.Millisecond
	idleInterval   = 5 * time.Second
	urgentInterval = 25 * time.Millisecond
)

// report is what one worker tells the others of its endpoints, by key.
type report struct {
	At        time.Time                 `json:"at"`
	Endpoints map[string]limiter.Report `json:"gates"`
}

func (r report) busy() bool {
	for _, e := range r.Endpoints {
		if e.Want > 0 || e.Pause.Until.After(r.At) {
			return true
		}
	}
	return false
}

// overdue says that the worker has missed its reports, and so has died.
func (r report) overdue(now time.Time) bool {
	if r.busy() {
		return now.Sub(r.At) > 3*busyInterval
	}
	return now.Sub(r.At) > 2*idleInterval+busyInterval
}

// boardView is what this worker knows of the board.
type boardView struct {
	peers map[string]report

	// down says that the last write failed, so that a peer's silence means nothing.
	down bool

	// lag is the longest of the recent writes.
	lag time.Duration
}

func (b *boardView) dropDeadPeers(now time.Time) {
	if !b.down {
		maps.DeleteFunc(b.peers, func(_ string, r report) bool { return r.overdue(now) })
	}
}

// Run shares this worker's state on the board until ctx ends, and then gives
// back what it has leased of a spend cap.
func (f *Fleet) Run(ctx context.Context) {
	var spending sync.WaitGroup
	defer spending.Wait()
	spending.Go(func() { f.spend.Run(ctx) })
	if f.cfg.Board == nil {
		<-ctx.Done()
		return
	}
	stopWatching := f.cfg.Board.Watch(reportPrefix, f.readReport)
	defer stopWatching()
	tick := time.NewTicker(busyInterval)
	defer tick.Stop()
	var last report
	for ctx.Err() == nil {
		r, boardDown := f.report()
		if boardDown || r.busy() || last.busy() || r.At.Sub(last.At) >= idleInterval {
			f.writeReport(ctx, r)
			last = r
		}
		select {
		case <-ctx.Done():
		case <-tick.C:
		case <-f.urgent:
			time.Sleep(time.Until(last.At.Add(urgentInterval)))
		}
	}
	f.writeReport(context.WithoutCancel(ctx), report{At: time.Now()}) // which frees this worker's share at once
}

// reportSoon asks for a report ahead of the interval.
func (f *Fleet) reportSoon() {
	select {
	case f.urgent <- struct{}{}:
	default:
	}
}

// report brings the endpoints and their holds up to date, and returns what the others should know.
func (f *Fleet) report() (_ report, boardDown bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	f.board.dropDeadPeers(now)
	r := report{At: now, Endpoints: map[string]limiter.Report{}}
	for key, e := range f.endpoints {
		e.merge(now)
		own := e.limiter.Report(now)
		e.want = e.demand.Want(float64(e.line.length)/backlog.Seconds(), own.Pause.Until, now)
		own.Want = e.want
		r.Endpoints[key] = own
	}
	f.holdsChanged(now)
	return r, f.board.down
}

// writeReport drops a write that fails, since the next repeats it.
func (f *Fleet) writeReport(ctx context.Context, r report) {
	ctx, cancel := context.WithTimeout(ctx, 4*busyInterval)
	defer cancel()
	began := time.Now()
	value, err := json.Marshal(r)
	if err == nil {
		err = f.cfg.Board.Put(ctx, reportPrefix+f.id, value, 3*idleInterval)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.board.down = err != nil
	f.board.lag = max(f.board.lag*3/4, time.Since(began))
}

// readReport takes one change from the board. It skips a value that it cannot read.
func (f *Fleet) readReport(key string, value []byte) {
	var r report
	id, isReport := strings.CutPrefix(key, reportPrefix)
	if !isReport || id == f.id {
		return
	}
	if value != nil && json.Unmarshal(value, &r) != nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	f.board.peers[id] = r
	if len(r.Endpoints) == 0 {
		delete(f.board.peers, id)
	}
	f.board.dropDeadPeers(now)
	for _, e := range f.endpoints {
		e.merge(now)
	}
}

// merge brings the endpoint's limiter up to date with the other workers.
func (e *endpoint) merge(now time.Time) {
	var others []limiter.Report
	rank := 0
	for id, peer := range e.fleet.board.peers {
		r, usesEndpoint := peer.Endpoints[e.key]
		if !usesEndpoint {
			continue
		}
		others = append(others, r)
		if id < e.fleet.id {
			rank++
		}
	}
	e.workers = len(others) + 1
	if e.limiter.Merge(others, rank, e.resumed, now) {
		e.paused(now)
	}
	e.dispatch(now)
}
