// Package batcher is a worker's part in providers' batches: it gathers lines,
// sends them, and writes each line's result into the checkpoint of its job.
//
// A job that has a line in a batch is handed back to the queue, and takes up
// nothing in the worker. Each batch has one goroutine, which takes it through the
// stages of [store.Batch]: gather.go up to its creation, follow.go from then on.
// Every step is recorded before the next, and all but the creation may be
// repeated, so any worker can take over a batch whose owner is gone.
package batcher

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/emend/emend/budget/spend"
	"github.com/emend/emend/internal/clock"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair/openai"
)

// Worker is what a [Batcher] needs of the worker around it.
type Worker interface {
	// Tasks returns the names of those that the worker runs, and whether any of their calls go in batches.
	Tasks() (names []string, usesBatches bool)

	// Provider returns the batches of a record's model, or nil if the worker lacks that or its task.
	Provider(store.Batch) *openai.Batches

	// HasAllJobs reports whether a task has no job in hand, and no producer that could send more.
	HasAllJobs(task string) bool

	// IsPaused reports whether a task is to make no calls.
	IsPaused(task string) bool

	// Persist repeats a broker operation until it succeeds, fails with one of the final errors, or ctx ends.
	Persist(ctx context.Context, what string, op func() error, final ...error) error
}

// Config has the parts of a [Batcher]. All are required.
type Config struct {
	Worker   Worker
	WorkerID string
	Store    *store.Store
	Spend    *spend.Tracker
	Log      *zerolog.Logger

	// Waits ends when the worker is to stop, and Steps when its grace is over.
	Waits, Steps context.Context
}

// Batcher is safe for concurrent use.
type Batcher struct {
	Config
	running sync.WaitGroup

	// uploading is held for an upload, which takes a copy of its lines.
	uploading sync.Mutex

	// downloading is held while results are delivered, so that no download idles while others take the broker's time.
	downloading sync.Mutex

	// delivering counts the batches whose results are being delivered, or are next.
	delivering atomic.Int64

	// ended counts the batches that this worker has seen to their end.
	ended atomic.Uint64

	mu     sync.Mutex
	owned  map[string]*batch
	open   map[destination]*batch
	models map[string]*modelState

	// others are the batches of other workers, as they were last listed.
	others []store.Batch

	// buffered is the size of the lines that have yet to be uploaded.
	buffered int

	// needed says that there may be batches to take over, and stopped that none may be begun.
	needed, stopped bool

	// lastMoved is when a job last added a line or was given a result.
	lastMoved time.Time
}

// A destination is what the lines of one batch have in common.
type destination struct {
	task     string
	provider *openai.Batches
}

// New starts nothing.
func New(cfg Config) *Batcher {
	return &Batcher{
		Config: cfg, owned: map[string]*batch{}, open: map[destination]*batch{}, models: map[string]*modelState{},
		needed: true,
	}
}

// Watch has the batcher look out for batches whose owners are gone, as when a job has been found to wait for one.
func (b *Batcher) Watch() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.needed = true
}

// The records are listed every listEvery, or less often if there are so many that it would take the worker's time.
const (
	listEvery     = time.Second
	listPerRecord = 20 * time.Millisecond
)

// Run takes over batches that have no owner until the worker stops, and returns once its own
// are at rest. A worker that has no use for batches looks for them once, at its start.
func (b *Batcher) Run() {
	var check wakeCheck
	for pause := time.Duration(0); clock.Sleep(b.Waits, pause); {
		pause = listEvery
		tasks, usesBatches := b.Worker.Tasks()
		if !usesBatches && !b.isNeeded() && !check.woke && check.ended == b.ended.Load() {
			continue
		}
		records, err := b.Store.Batches.List(b.Waits, "")
		if err != nil {
			continue
		}
		b.review(records)
		pause = max(pause, time.Duration(len(records))*listPerRecord)
		if usesBatches || len(records) > 0 || b.ended.Load() > 0 {
			b.wakeAllIfDue(&check, tasks)
		}
	}
	b.mu.Lock()
	b.stopped = true
	b.mu.Unlock()
	b.running.Wait()
}

func (b *Batcher) isNeeded() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.needed || len(b.owned) > 0
}

// wakeCheck is what had happened when the jobs that have their results were last woken once more.
type wakeCheck struct {
	connects, ended uint64
	next            time.Time

	// woke says that some had yet to be taken.
	woke bool
}

// wakeAllIfDue makes up for wake-ups that a crash of a worker or a server has swallowed: at the start, after
// a reconnect, and after batches have ended until their results are taken. It reads
// all checkpoints, so but for reconnects it takes a fiftieth of the time at most, and lets deliveries end first.
func (b *Batcher) wakeAllIfDue(last *wakeCheck, tasks []string) {
	const leastRest, restPerWork = 10 * time.Second, 50
	now := wakeCheck{connects: b.Store.Conn().Stats().Reconnects + 1, ended: b.ended.Load()}
	mayHaveResults := last.woke || now.ended != last.ended
	hasTime := b.delivering.Load() == 0 && time.Now().After(last.next)
	isDue := now.connects != last.connects || mayHaveResults && hasTime
	if !isDue {
		return
	}
	began := time.Now()
	for _, task := range tasks {
		woke, err := b.Store.Batches.WakeAll(b.Waits, task)
		if err != nil {
			return
		}
		now.woke = now.woke || woke
	}
	now.next = time.Now().Add(max(leastRest, restPerWork*time.Since(began)))
	*last = now
}

// review passes cancellations on to this worker's batches, and takes over those that have no owner.
func (b *Batcher) review(records []store.Batch) {
	var others []store.Batch
	b.mu.Lock()
	for _, record := range records {
		own := b.owned[record.Name]
		if own == nil {
			others = append(others, record)
		} else if record.Cancel {
			own.noticeCancel()
		}
	}
	b.others = others
	b.needed = len(records) > 0
	b.mu.Unlock()

	alive := map[string]bool{}
	for _, record := range others {
		if _, known := alive[record.Owner]; !known {
			hasOwner, err := b.Store.Batches.HasOwner(b.Waits, record)
			alive[record.Owner] = err != nil || hasOwner && record.Owner != b.WorkerID
		}
		if !alive[record.Owner] {
			b.adopt(record)
		}
	}
}

// errNotOwner says that another worker has taken a batch over.
var errNotOwner = errors.New("another worker has the batch")

func (b *Batcher) adopt(listed store.Batch) {
	provider := b.Worker.Provider(listed)
	if provider == nil {
		return
	}
	record, err := b.Store.Batches.Update(b.Waits, listed, func(stored *store.Batch) error {
		if stored.Owner != listed.Owner {
			return errNotOwner
		}
		stored.Owner = b.WorkerID
		if stored.Stage == store.Gathering { // its lines are gone with its owner
			stored.Stage = store.Abandoned
		}
		return nil
	})
	if err != nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	adopted := b.newBatch(record, provider)
	adopted.mayHaveUpload = true
	if record.IsSent() {
		adopted.queuedTokens = record.Tokens
		b.Spend.Adopt(adopted.spending(), record.Worst)
	}
	b.running.Go(adopted.follow)
}
