package pace

import (
	"context"
	"encoding/json"
	"regexp"
	"strings"
	"time"
)

// A Board is the state that the workers of a fleet share. It may be down for a
// while: each worker then keeps to its last share, and spends only what it has claimed.
type Board interface {
	// Put sets a key, of the characters a-z, 0-9, dot, _ and -, for at least ttl.
	Put(ctx context.Context, key string, value []byte, ttl time.Duration) error

	// Watch calls f for each key with the prefix and then for each change, this
	// worker's too, from one goroutine and in the order that the board took
	// them. A nil value means that the key is gone.
	Watch(prefix string, f func(key string, value []byte)) (stop func())
}

const (
	boardPrefix = "pace."
	ratePrefix  = boardPrefix + "rate."
	spendPrefix = boardPrefix + "spend."

	// A worker reports every beat while it has work, and every idleBeat without.
	beat     = 500 * time.Millisecond
	idleBeat = 5 * time.Second

	// breather is the least time between two reports.
	breather = 25 * time.Millisecond

	// spendTTL outlasts the longest period of a cap.
	spendTTL = 25 * time.Hour
)

var notKey = regexp.MustCompile(`[^a-z0-9_-]+`)

func keyPart(name string) string { return notKey.ReplaceAllString(strings.ToLower(name), "_") }

// Run shares this worker's state on the board until ctx ends, and then gives
// back what it has claimed of a spend cap.
func (f *Fleet) Run(ctx context.Context) {
	if f.cfg.Board == nil {
		<-ctx.Done()
		return
	}
	defer f.cfg.Board.Watch(boardPrefix, f.hear)()
	tick := time.NewTicker(beat)
	defer tick.Stop()
	var last report
	for ctx.Err() == nil {
		f.publish(ctx, &last, false)
		select {
		case <-ctx.Done():
		case <-tick.C:
		case <-f.nudge:
			time.Sleep(time.Until(last.At.Add(breather)))
		}
	}
	f.publish(context.WithoutCancel(ctx), &last, true)
}

// share asks for a report ahead of the beat.
func (f *Fleet) share() {
	select {
	case f.nudge <- struct{}{}:
	default:
	}
}

// publish writes this worker's keys. A final report is empty, which frees its share at once.
func (f *Fleet) publish(ctx context.Context, last *report, final bool) {
	now := f.lock()
	r := report{At: now, Gates: map[string]gateReport{}}
	for id, peer := range f.peers {
		if !f.adrift && now.Sub(peer.At) > 2*idleBeat+beat {
			delete(f.peers, id)
		}
	}
	for key, g := range f.gates {
		if g.merge(now); !final {
			r.Gates[key] = g.report(now)
		}
	}
	s, news := f.purse.statement(now, final)
	adrift := f.adrift
	f.unlock()
	if news {
		f.put(ctx, spendPrefix, s, spendTTL)
	}
	if final || adrift || r.busy() || last.busy() || now.Sub(last.At) >= idleBeat {
		*last = r
		f.put(ctx, ratePrefix, r, 3*idleBeat)
	}
}

// put drops a write that fails, since the next beat repeats it.
func (f *Fleet) put(ctx context.Context, prefix string, v any, ttl time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, 4*beat)
	defer cancel()
	began := time.Now()
	value, err := json.Marshal(v)
	if err == nil {
		err = f.cfg.Board.Put(ctx, prefix+f.id, value, ttl)
	}
	f.mu.Lock()
	f.adrift, f.lag = err != nil, max(f.lag*3/4, time.Since(began))
	f.mu.Unlock()
}

// hear takes one change from the board. It skips a value that it cannot read.
func (f *Fleet) hear(key string, value []byte) {
	if id, ok := strings.CutPrefix(key, spendPrefix); ok {
		var s *statement
		if value == nil || json.Unmarshal(value, &s) == nil {
			f.purse.hear(id, s, f.lock())
			f.unlock()
		}
		return
	}
	var r report
	id, ok := strings.CutPrefix(key, ratePrefix)
	if !ok || id == f.id || value != nil && json.Unmarshal(value, &r) != nil {
		return
	}
	now := f.lock()
	defer f.unlock()
	if f.peers[id] = r; len(r.Gates) == 0 {
		delete(f.peers, id)
	}
	for _, g := range f.gates {
		g.merge(now)
	}
}
