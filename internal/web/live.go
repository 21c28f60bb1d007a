package web

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/stats"
)

// patience is how long a page waits for a first scan, before it shows what there is so far.
const patience = 120 * time.Millisecond

// live holds the two views that follow the stream. Each starts at its first use.
type live struct {
	startIndex func()
	current    atomic.Pointer[review.Index]
	stats      func() *stats.Live
}

func newLive(ctx context.Context, desk *review.Desk, log zerolog.Logger) *live {
	l := &live{}
	l.current.Store(review.NewIndex(desk))
	l.startIndex = sync.OnceFunc(func() { go l.keepIndex(ctx, desk, log) })
	l.stats = sync.OnceValue(func() *stats.Live {
		numbers := stats.NewLive(desk.Store)
		go numbers.Run(ctx)
		return numbers
	})
	return l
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
