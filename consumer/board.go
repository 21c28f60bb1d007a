package consumer

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/emend/emend/internal/store"
)

// board is the [pace.Board] of a worker: the keys of the fleet's state that belong to package pace.
type board struct {
	w *Worker

	// mu is kept while watchers are called, which keeps their calls in order.
	mu       sync.Mutex
	values   map[string][]byte
	watchers map[*boardWatcher]struct{}
}

type boardWatcher struct {
	prefix string
	f      func(key string, value []byte)
}

func newBoard(w *Worker) *board {
	return &board{w: w, values: map[string][]byte{}, watchers: map[*boardWatcher]struct{}{}}
}

// Put implements [pace.Board].
func (b *board) Put(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	return b.w.store.State.Put(ctx, store.PaceKey+key, value, ttl)
}

// Watch implements [pace.Board].
func (b *board) Watch(prefix string, f func(key string, value []byte)) (stop func()) {
	watcher := &boardWatcher{prefix, f}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.watchers[watcher] = struct{}{}
	for key, value := range b.values {
		if strings.HasPrefix(key, prefix) {
			f(key, value)
		}
	}
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.watchers, watcher)
	}
}

// apply passes on a change that the broker has reported. A nil value means that the key is gone.
func (b *board) apply(key string, value []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if string(b.values[key]) == string(value) {
		return
	}
	b.values[key] = value
	if value == nil {
		delete(b.values, key)
	}
	for watcher := range b.watchers {
		if strings.HasPrefix(key, watcher.prefix) {
			watcher.f(key, value)
		}
	}
}
