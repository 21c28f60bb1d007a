// Package parallel works on the items of a list side by side.
package parallel

import (
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
)

// Each calls work for the items in order, with at most limit calls under way. After an error it starts no more.
// It returns once all have ended, with their errors. A panic in work is raised again in the caller's goroutine.
func Each[T any](items []T, limit int, work func(T) error) error {
	if len(items) == 1 {
		return work(items[0])
	}
	q := queue[T]{items: items}
	var workers sync.WaitGroup
	for range min(limit, len(items)) {
		workers.Go(func() { q.drain(work) })
	}
	workers.Wait()
	if q.panicked != nil {
		panic(q.panicked)
	}
	return errors.Join(q.failures...)
}

// Panic is the value of a panic that [Each] raises again, with the stack on which it began.
type Panic struct {
	Value any
	Stack []byte
}

func (p *Panic) String() string { return fmt.Sprint(p.Value) }

type queue[T any] struct {
	mu       sync.Mutex
	items    []T
	failures []error
	panicked *Panic
}

func (q *queue[T]) drain(work func(T) error) {
	defer func() {
		if value := recover(); value != nil {
			q.stop(func() { q.panicked = &Panic{value, debug.Stack()} })
		}
	}()
	for item, ok := q.next(); ok; item, ok = q.next() {
		if err := work(item); err != nil {
			q.stop(func() { q.failures = append(q.failures, err) })
		}
	}
}

func (q *queue[T]) next() (item T, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.items) == 0 {
		return item, false
	}
	item = q.items[0]
	q.items = q.items[1:]
	return item, true
}

// stop drops the items that have not been started, and notes why.
func (q *queue[T]) stop(note func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.items = nil
	note()
}
