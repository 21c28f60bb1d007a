// Package consumer is the worker: it pulls jobs from JetStream, runs the repair
// loop on each, writes exactly one outcome, and only then acknowledges.
//
// A job moves one way: decode, look for its outcome, take its checkpoint, run
// the loop, publish, ack. A worker keeps nothing on disk, so any worker can go
// on where another stopped.
package consumer

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair/pace"
	"github.com/emend/emend/repair/task"
)

// Worker runs the jobs of its tasks. It is safe for concurrent use.
type Worker struct {
	cfg   Config
	id    string
	log   *zerolog.Logger
	fleet *pace.Fleet
	state *sharedState
	store *store.Store

	// Slots and bytes are pools for all tasks, served in order of arrival.
	slots, bytes *semaphore.Weighted
	inHand       inHand
	crew         crew

	// unpublished counts outcomes that wait for room in their stream.
	unpublished, fullSince atomic.Int64
	troubled               rate.Sometimes

	wanted atomic.Pointer[taskSet]
	reload signal
	report signal
	ready  chan struct{}

	// pulling ends when the worker is to stop, and working when its grace is over.
	pulling, working context.Context
	fail             context.CancelCauseFunc
	abort            context.CancelFunc

	mu    sync.Mutex
	lanes map[store.Feed]*lane
}

// taskSet is what a worker is to run.
type taskSet struct {
	tasks  []*task.Task
	env    task.Env
	inline *task.Inline
}

// New returns a worker with no tasks. It starts nothing.
func New(cfg Config) *Worker {
	cfg = cfg.withDefaults()
	w := &Worker{
		cfg: cfg, id: strings.ToLower(rand.Text()[:12]), log: cfg.Log,
		slots: semaphore.NewWeighted(int64(cfg.Concurrency)), bytes: semaphore.NewWeighted(cfg.MaxBytes),
		reload: newSignal(), report: newSignal(), ready: make(chan struct{}), lanes: map[store.Feed]*lane{},
	}
	w.troubled.Interval = 10 * time.Second
	w.working, w.abort = context.WithCancel(context.Background())
	w.state = newSharedState(w)
	w.fleet = pace.NewFleet(pace.FleetConfig{Board: w.state, Worker: w.id, Caps: cfg.Caps, OnHold: w.logHold})
	w.wanted.Store(&taskSet{})
	return w
}

// Fleet makes models that wait out rate limits and outages together with all
// other workers. Tasks should use its models.
func (w *Worker) Fleet() *pace.Fleet { return w.fleet }

// SetTasks replaces the worker's tasks, before or while it runs. Jobs in
// progress finish under the task that they began with. If env has models, the
// worker also runs the task "inline", and lets a job name its model.
func (w *Worker) SetTasks(env task.Env, tasks ...*task.Task) error {
	seen := map[string]bool{wire.InlineTask: true}
	for _, t := range tasks {
		if err := wire.ValidTask(t.Name); err != nil {
			return err
		}
		if seen[t.Name] {
			return fmt.Errorf("the task name %q is taken", t.Name)
		}
		if seen[t.Name] = true; t.Output == nil || len(t.Steps) == 0 {
			return fmt.Errorf("task %s needs an output and a model", t.Name)
		}
	}
	set := &taskSet{tasks: tasks, env: env}
	if env.Model != nil {
		set.env.Ceiling = w.cfg.Limits
		set.inline = task.NewInline(set.env)
	}
	w.wanted.Store(set)
	w.reload.raise()
	return nil
}

// Ready is closed once the worker has its streams and consumers, and takes jobs.
func (w *Worker) Ready() <-chan struct{} { return w.ready }

// Abort cuts a shutdown's grace short. Calls in flight are cancelled, and their jobs handed back.
func (w *Worker) Abort() { w.abort() }

// errClosed ends a worker whose connection will not come back.
var errClosed = errors.New("the NATS connection was closed")

// Run works until ctx ends, then finishes the calls in flight, hands back all
// other jobs, and returns nil. It may be called once. The connection should
// reconnect without limit.
func (w *Worker) Run(ctx context.Context, nc *nats.Conn) (err error) {
	defer w.abort()
	if w.store, err = store.Open(ctx, nc, w.cfg.Layout); err == nil {
		err = w.store.Prepare(ctx)
	}
	if err != nil {
		return unlessStopped(ctx, err)
	}
	w.pulling, w.fail = context.WithCancelCause(ctx)
	defer w.fail(nil)

	// What serves the jobs outlives them.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	var services, lanes sync.WaitGroup
	services.Go(func() { w.state.watch(serving) })
	select {
	case <-w.state.loaded:
		services.Go(func() { w.fleet.Run(serving) })
		services.Go(func() { w.announce(serving) })
		services.Go(func() { w.tend(w.pulling) })
		w.fail(w.runLanes(&lanes))
	case <-w.pulling.Done():
	}

	w.log.Info().Msg("stopping: finishing the calls in flight")
	grace := time.AfterFunc(w.cfg.Grace, w.abort)
	defer grace.Stop()
	lanes.Wait()
	w.crew.dismiss()
	stopServing()
	services.Wait()
	if nc.IsConnected() {
		_ = nc.FlushTimeout(time.Second) // an ack that is lost only causes a redelivery, which finds the outcome
	}
	return unlessStopped(ctx, context.Cause(w.pulling))
}

func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// runLanes keeps a lane running for each feed of each task, until the worker is to stop.
func (w *Worker) runLanes(running *sync.WaitGroup) error {
	w.reload.lower()
	if err := w.apply(w.wanted.Load(), running); err != nil {
		return err
	}
	w.publishPresence(w.pulling)
	close(w.ready)
	for {
		select {
		case <-w.pulling.Done():
			return nil
		case <-w.reload:
			if err := w.apply(w.wanted.Load(), running); err != nil {
				w.log.Error().Err(err).Msg("the new tasks cannot run; the old ones stay in force")
			}
			w.report.raise()
		}
	}
}

// apply puts a set of tasks in force, wholly or not at all.
func (w *Worker) apply(set *taskSet, running *sync.WaitGroup) error {
	wanted, err := set.duties()
	if err == nil {
		err = w.store.CheckLoops(slices.Collect(maps.Keys(wanted)))
	}
	if err != nil {
		return err
	}
	old, next := w.laneList(), map[store.Feed]*lane{}
	for _, l := range old {
		if wanted[l.feed] != nil {
			next[l.feed] = l
		}
	}
	var added []*lane
	for feed := range wanted {
		if next[feed] == nil {
			next[feed] = newLane(w, feed)
			added = append(added, next[feed])
		}
	}
	if err := connectAll(w.pulling, added); err != nil {
		return err
	}
	for feed, l := range next {
		l.assign(wanted[feed])
	}
	w.mu.Lock()
	w.lanes = next
	w.mu.Unlock()
	for _, l := range old {
		if next[l.feed] == nil {
			l.close()
		}
	}
	for _, l := range added {
		running.Go(l.run)
	}
	w.publishDefinitions(set.tasks)
	return nil
}

func (w *Worker) laneList() []*lane {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.lanes))
}

// signal wakes one goroutine, however often it is raised meanwhile.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s signal) lower() {
	select {
	case <-s:
	default:
	}
}
