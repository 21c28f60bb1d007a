// Package fileboard lets processes on one machine share spend caps through a file, as workers do through the broker.
package fileboard

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// pollEvery is how soon a process that writes nothing hears of the others.
const pollEvery = 500 * time.Millisecond

// Board is a [spend.Board] in a file. It has one watcher at a time.
type Board struct {
	path string

	// mu is kept while the watcher is called, which keeps its calls in order.
	mu      sync.Mutex
	prefix  string
	watcher func(key string, value []byte)
	told    map[string]entry
}

type entry struct {
	Value   []byte    `json:"value"`
	Expires time.Time `json:"expires"`
}

// Open fails unless the file, which need not exist yet, can be read and written.
func Open(path string) (*Board, error) {
	b := &Board{path: path}
	_, err := b.update(context.Background(), func(map[string]entry) {})
	return b, err
}

// Put sets a key. The watcher hears of all earlier writes before this one.
func (b *Board) Put(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	var before map[string]entry
	after, err := b.update(ctx, func(entries map[string]entry) {
		before = maps.Clone(entries)
		entries[key] = entry{Value: value, Expires: time.Now().Add(ttl)}
	})
	if err != nil {
		return err
	}
	b.tell(before)
	b.tell(after)
	return nil
}

// Watch calls f for each key with the prefix, and then for each change.
func (b *Board) Watch(prefix string, f func(key string, value []byte)) (stop func()) {
	b.setWatcher(prefix, f)
	b.poll()
	done := make(chan struct{})
	var polling sync.WaitGroup
	polling.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(pollEvery):
				b.poll()
			}
		}
	})
	return func() {
		close(done)
		polling.Wait()
		b.setWatcher("", nil)
	}
}

func (b *Board) setWatcher(prefix string, f func(key string, value []byte)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.prefix = prefix
	b.watcher = f
	b.told = nil
}

func (b *Board) poll() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if entries, err := b.read(); err == nil { // Put fails likewise, and so nothing more is spent
		b.tell(entries)
	}
}

// tell gives the watcher what has changed since it was last told.
func (b *Board) tell(entries map[string]entry) {
	if b.watcher == nil {
		return
	}
	all := maps.Clone(entries)
	maps.Copy(all, b.told)
	for key := range all {
		if strings.HasPrefix(key, b.prefix) && !bytes.Equal(b.told[key].Value, entries[key].Value) {
			b.watcher(key, entries[key].Value)
		}
	}
	b.told = entries
}

func (b *Board) read() (map[string]entry, error) {
	entries := map[string]entry{}
	data, err := os.ReadFile(b.path)
	if errors.Is(err, fs.ErrNotExist) {
		return entries, nil
	}
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &entries); err != nil {
		return nil, fmt.Errorf("%s is damaged (delete it to count from zero): %w", b.path, err)
	}
	maps.DeleteFunc(entries, func(_ string, e entry) bool { return time.Now().After(e.Expires) })
	return entries, nil
}

// update changes the file under a lock, wholly or not at all, and returns what it then has.
func (b *Board) update(ctx context.Context, change func(map[string]entry)) (map[string]entry, error) {
	lock := flock.New(b.path + ".lock")
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, err
	}
	defer lock.Close()
	entries, err := b.read()
	if err != nil {
		return nil, err
	}
	change(entries)
	data, err := json.Marshal(entries)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(b.path+".new", data, 0o600); err != nil {
		return nil, err
	}
	return entries, os.Rename(b.path+".new", b.path)
}
