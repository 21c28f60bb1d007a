package engine

import (
	"cmp"
	"context"
	"iter"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/emend/emend/client"
	"github.com/emend/emend/internal/jobfile"
	"github.com/emend/emend/internal/store"
)

// How long a command waits on a hold while no job is answered.
const (
	// defaultMaxWait outlasts any limit that is counted by the minute.
	defaultMaxWait = 2 * time.Minute

	// firstWait is for a model or check that has never answered, and so is more likely wrong than down.
	firstWait = 20 * time.Second

	// lastingWait only lets the rows that are answered be written.
	lastingWait = 500 * time.Millisecond

	// silentWait is how long it takes until the user is told of the hold.
	silentWait = 3 * time.Second
)

// HeldError ends a run of jobs whose work has been held for too long.
type HeldError struct{ Hold store.Hold }

func (e *HeldError) Error() string {
	h := e.Hold
	h.Cure = cmp.Or(h.Cure, "it has not cleared in time: check the model's address and the provider, and try again")
	if h.Lasting {
		return "the work is held by " + h.String()
	}
	return "gave up waiting (--max-wait says how long); the work is held by " + h.String()
}

// RunJobs is [jobfile.Run] on a running engine. It never waits for ever: it fails with
// a [*HeldError] on a hold that will not clear by itself, or has stopped all work for
// maxWait. Zero means as long as is usual.
func (e *Engine) RunJobs(
	ctx context.Context, p jobfile.Plan, records iter.Seq2[jobfile.Record, error],
	maxWait time.Duration, each func(*jobfile.Row) error,
) error {
	c, err := client.New(ctx, e.store.Conn(), e.store.Layout)
	if err != nil {
		return err
	}
	g, ctx := errgroup.WithContext(ctx)
	watching, stopWatching := context.WithCancel(ctx)
	w := holdWatch{engine: e, tasks: p.Tasks(), maxWait: maxWait}
	g.Go(func() error { return w.run(watching) })
	if e.Config().UsesBatches() {
		p.Window = batchWindow
	}
	g.Go(func() error { return e.showBatches(watching, p.Tasks()) })
	g.Go(func() error {
		defer stopWatching()
		return jobfile.Run(ctx, c, p, records, func(row *jobfile.Row) error {
			w.writing.Store(true)
			defer w.writing.Store(false)
			w.rows.Add(1)
			return each(row)
		})
	})
	return g.Wait()
}

// holdWatch decides when a run of jobs gives up.
type holdWatch struct {
	engine  *Engine
	tasks   []string
	maxWait time.Duration

	// rows counts the rows handed on. Writing says that one is with a reader, which may be slow.
	rows    atomic.Uint64
	writing atomic.Bool
}

// progress changes whenever a job is answered or a row is handed on.
type progress struct{ outcomes, rows uint64 }

func (w *holdWatch) progress(ctx context.Context) progress {
	outcomes, _ := w.engine.store.Outcomes.LastSeq(ctx) // an error would also end the run
	return progress{outcomes: outcomes, rows: w.rows.Load()}
}

func (w *holdWatch) holds(ctx context.Context) (holds []store.Hold) {
	byTask := w.engine.holds(ctx)
	for _, task := range w.tasks {
		holds = append(holds, byTask[task]...)
	}
	return holds
}

func (w *holdWatch) run(ctx context.Context) error {
	first := w.progress(ctx)
	last := first
	movedAt := time.Now()
	var toldCause string
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(100 * time.Millisecond):
		}
		holds := w.holds(ctx)
		now := w.progress(ctx)
		if toldCause != "" && len(holds) == 0 && now != last {
			toldCause = ""
			w.engine.options.Say("The wait is over.")
		}
		if len(holds) == 0 || now != last || w.writing.Load() {
			last = now
			movedAt = time.Now()
			continue
		}
		idle := time.Since(movedAt)
		for _, h := range holds {
			if idle > w.patience(h, now.outcomes > first.outcomes) {
				if h.Cause == store.CauseDisk {
					w.engine.Abort() // no answer could be stored
				}
				return &HeldError{Hold: h}
			}
		}
		if say := w.engine.options.Say; say != nil && idle > silentWait && holds[0].Cause != toldCause {
			toldCause = holds[0].Cause
			say("Waiting: %s", holds[0])
		}
	}
}

// patience is how long h may stop all work. Answered says that some job of the run has got through.
func (w *holdWatch) patience(h store.Hold, answered bool) time.Duration {
	failsOver := w.engine.Config().FailsOver(h.Model)
	switch {
	case h.Lasting && !failsOver:
		return lastingWait
	case w.maxWait > 0:
		return w.maxWait
	case h.Cause == store.CauseDisk:
		return defaultMaxWait
	case !answered && !failsOver && h.Cause != "rate_limit":
		return firstWait
	}
	return defaultMaxWait
}
