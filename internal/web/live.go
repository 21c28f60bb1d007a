package web

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/stats"
	"github.com/emend/emend/internal/store"
)

// patience is how long a page waits for a first scan, before it shows what there is so far.
const patience = 120 * time.Millisecond

// live holds the views that follow the stream. Each starts at its first use.
type live struct {
	startIndex func()
	current    atomic.Pointer[review.Index]
	stats      func() *stats.Live

	// work returns the state of the tasks, which is read anew when it is older than a refresh.
	work func() ([]store.TaskStatus, error)
}

func newLive(ctx context.Context, desk *review.Desk, log zerolog.Logger, refresh time.Duration) *live {
	l := &live{}
	l.current.Store(review.NewIndex(desk))
	l.startIndex = sync.OnceFunc(func() { go l.keepIndex(ctx, desk, log) })
	l.stats = sync.OnceValue(func() *stats.Live {
		numbers := stats.NewLive(desk.Store)
		go numbers.Run(ctx)
		return numbers
	})
	var dropping atomic.Bool
	l.work = cached(refresh, func() ([]store.TaskStatus, error) {
		if dropping.CompareAndSwap(false, true) {
			go func() {
				defer dropping.Store(false)
				_ = l.soFar().DropErased(ctx) // or else at the next refresh
			}()
		}
		ctx, cancel := context.WithTimeout(ctx, indexWait)
		defer cancel()
		return desk.Store.Fleet.Status(ctx)
	})
	return l
}

// cached shares what read returns among all who ask within its lifetime.
func cached[T any](life time.Duration, read func() (T, error)) func() (T, error) {
	var mu sync.Mutex
	var value T
	var err error
	var at time.Time
	return func() (T, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(at) >= life {
			value, err = read()
			at = time.Now()
		}
		return value, err
	}
}

func (l *live) keepIndex(ctx context.Context, desk *review.Desk, log zerolog.Logger) {
	for {
		err := l.current.Load().Run(ctx)
		if ctx.Err() != nil {
			return
		}
		log.Warn().Err(err).Msg("the review page lost track of the queue, and reads it anew")
		l.current.Store(review.NewIndex(desk))
		select {
		case <-ctx.Done():
			return
		case <-time.After(2 * time.Second):
		}
	}
}

// soFar returns the queue's index as it is.
func (l *live) soFar() *review.Index {
	l.startIndex()
	return l.current.Load()
}

// index returns the queue's index, and whether it is whole by the time that ctx ends.
func (l *live) index(ctx context.Context) (x *review.Index, whole bool) {
	x = l.soFar()
	select {
	case <-x.Loaded():
		return x, true
	case <-ctx.Done():
		return x, false
	}
}

// indexSoon is [live.index] for a person, who would rather see a part than wait.
func (l *live) indexSoon(ctx context.Context) (x *review.Index, whole bool) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return l.index(ctx)
}

// closed takes a decided item off the lists at once.
func (l *live) closed(task, key string, seq uint64) { l.current.Load().Close(task, key, seq) }
