package spend

import (
	"context"
	"encoding/json"
	"strings"
	"time"
)

// A Board is the state that the workers of a fleet share. It may be down for a
// while: each worker then goes on with what it last knew, and spends only what it has leased.
type Board interface {
	// Put sets a key, of the characters a-z, 0-9, dot, _ and -, for at least ttl.
	Put(ctx context.Context, key string, value []byte, ttl time.Duration) error

	// Watch calls f for each key with the prefix and then for each change, this
	// worker's too, one at a time and in the order that the board took them. A
	// nil value means that the key is gone.
	Watch(prefix string, f func(key string, value []byte)) (stop func())
}

const (
	keyPrefix = "pace.spend."

	// A worker writes at most every busyInterval unless a call waits, and at
	// least every idleInterval while it has anything leased in advance.
	busyInterval   = 500 * time.Millisecond
	urgentInterval = 25 * time.Millisecond
	idleInterval   = 5 * time.Second
	writeTimeout   = 2 * time.Second

	// statementTTL outlasts the longest period of a cap.
	statementTTL = 25 * time.Hour
)

// Run keeps this worker's leases on the board until ctx ends, and then gives back what it has not spent.
func (t *Tracker) Run(ctx context.Context) {
	if t.board == nil {
		return
	}
	stopWatching := t.board.Watch(keyPrefix, t.read)
	defer stopWatching()
	tick := time.NewTicker(busyInterval)
	defer tick.Stop()
	for ctx.Err() == nil {
		t.write(ctx, false)
		earliest := time.Now().Add(urgentInterval)
		select {
		case <-ctx.Done():
		case <-tick.C:
		case <-t.urgent:
			time.Sleep(time.Until(earliest))
		}
	}
	t.write(context.WithoutCancel(ctx), true)
}

func (t *Tracker) hurry() {
	select {
	case t.urgent <- struct{}{}:
	default:
	}
}

func (t *Tracker) write(ctx context.Context, final bool) {
	t.mu.Lock()
	s, worthIt := t.nextStatement(time.Now(), final)
	t.mu.Unlock()
	if !worthIt {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	value, _ := json.Marshal(s)                                   // it has only numbers and a time
	_ = t.board.Put(ctx, keyPrefix+t.worker, value, statementTTL) // an unconfirmed statement is written again
}

// read takes one change from the board. It skips a value that it cannot read.
func (t *Tracker) read(key string, value []byte) {
	worker, isStatement := strings.CutPrefix(key, keyPrefix)
	if !isStatement {
		return
	}
	var s *statement
	if value != nil && json.Unmarshal(value, &s) != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.hear(worker, s, time.Now())
}
