package consumer

import (
	"cmp"
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair/pace"
)

// Config tunes a [Worker]. The zero value is ready to use.
type Config struct {
	Layout wire.Layout

	// Concurrency caps the jobs in progress, over all tasks. Zero means 64. A
	// task with none in progress may pass it, by up to an eighth.
	Concurrency int

	// MaxBytes caps the size of the jobs in progress together. Zero means 64 MiB.
	MaxBytes int64

	// Limits is the ceiling on any job's budget. Zero fields mean [budget.DefaultCeiling].
	Limits budget.Limits

	// Caps limit spending above the job.
	Caps pace.Caps

	// SpendBoard, unless nil, keeps the hourly and daily spending in place of the broker.
	SpendBoard pace.Board

	// Grace is how long calls in flight may go on at shutdown. Zero means 5 minutes.
	Grace time.Duration

	// AckWait is how long a dead worker's jobs wait, for consumers that this
	// worker creates. Zero means 30 seconds.
	AckWait time.Duration

	// OwnJobs says that only this process submits jobs, so that a batch
	// need not go on gathering once the worker has none left to add.
	OwnJobs bool

	// Log gets one line per outcome, and never a document. Nil means no log.
	Log *zerolog.Logger

	// Observer, unless nil, sees each job pass.
	Observer Observer
}

func (c Config) withDefaults() Config {
	c.Concurrency = cmp.Or(max(c.Concurrency, 0), 64)
	c.MaxBytes = cmp.Or(max(c.MaxBytes, 0), 64<<20)
	c.Limits = c.Limits.Or(budget.DefaultCeiling())
	c.Grace = cmp.Or(c.Grace, 5*time.Minute)
	c.AckWait = cmp.Or(c.AckWait, store.DefaultAckWait)
	c.Log = cmp.Or(c.Log, new(zerolog.Nop()))
	return c
}

// An Observer sees jobs pass, for metrics and traces. It must be safe for concurrent use.
type Observer interface {
	// Begin is called as a job is taken, with its message's headers. Models and
	// checks get the context that it returns, and the outcome gets the headers.
	Begin(ctx context.Context, task string, in nats.Header) (_ context.Context, out nats.Header)

	// End is called with that context when the job is let go. The outcome is
	// nil unless this worker has just stored it. Queued is when the job was.
	End(ctx context.Context, o *wire.Outcome, queued time.Time)
}

// A LineObserver is an [Observer] that also sees the calls made in batches, which pass through no model of the worker's.
type LineObserver interface {
	// LineEnded is called as a job takes the end of a line. The error is nil for a reply.
	LineEnded(model string, err error)
}

// Hold says why a task's work waits.
type Hold = store.Hold
