// Package consumer is the worker: it pulls jobs from JetStream, runs the repair
// loop on each, writes exactly one outcome, and only then acknowledges.
//
// A job moves one way, as job.go shows: claim it, look for its outcome, drive the
// loop (work.go), publish, acknowledge. A job that has to wait is saved and handed
// back with a delay. A worker keeps nothing on disk, so any worker can go on
// where another stopped.
package consumer

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/emend/emend/internal/batcher"
	"github.com/emend/emend/internal/remote"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair/pace"
)

// Worker runs the jobs of its tasks. It is safe for concurrent use.
type Worker struct {
	cfg   Config
	id    string
	log   *zerolog.Logger
	fleet *pace.Fleet
	state *sharedState
	board *board
	store *store.Store

	// probes reach the remote checks through the jobs' contexts.
	probes *remote.Probes

	// batcher is set before the first job is taken.
	batcher *batcher.Batcher

	slots, bytes *pool
	parked       parkedFiles

	// waitingBytes is the size of the jobs that wait here for an equal one.
	waitingBytes atomic.Int64

	// claims counts the jobs that this worker has claimed.
	claims atomic.Uint64

	outcomesFull, brokerFailing condition

	// failing says that a broker operation has failed lately, as it does when a stream is gone.
	failing  atomic.Bool
	troubled rate.Sometimes

	// changing is held while tasks are put in force. Running has a goroutine for each lane.
	changing sync.Mutex
	tasks    *taskSet
	running  sync.WaitGroup

	// stopLearning ends the followers of the tasks that are in force.
	stopLearning context.CancelFunc

	// stopChains ends the work for the chains of the tasks in force.
	stopChains context.CancelFunc

	// stopAudits ends the watch on the audits of the tasks in force.
	stopAudits context.CancelFunc

	report signal
	ready  chan struct{}

	// pulling ends when the worker is to stop, and working when its grace is over.
	pulling, working context.Context
	fail             context.CancelCauseFunc
	abort            context.CancelFunc

	mu    sync.Mutex
	lanes map[store.Feed]*lane
}

// New returns a worker with no tasks. It starts nothing.
func New(cfg Config) *Worker {
	cfg = cfg.withDefaults()
	w := &Worker{
		cfg: cfg, id: strings.ToLower(rand.Text()[:12]), log: cfg.Log,
		slots: newPool(int64(cfg.Concurrency)), bytes: newPool(cfg.MaxBytes),
		tasks: &taskSet{}, report: newSignal(), ready: make(chan struct{}), lanes: map[store.Feed]*lane{},
	}
	w.troubled.Interval = 10 * time.Second
	w.probes = remote.NewProbes(w.readErasure)
	w.working, w.abort = context.WithCancel(remote.WithProbes(context.Background(), w.probes))
	w.state = newSharedState(w)
	w.board = newBoard(w)
	w.fleet = pace.NewFleet(pace.FleetConfig{
		Board: w.board, SpendBoard: cfg.SpendBoard, Worker: w.id, Caps: cfg.Caps, OnHold: w.logHold,
	})
	return w
}

// Fleet makes models that wait out rate limits and outages together with all
// other workers. Tasks should use its models.
func (w *Worker) Fleet() *pace.Fleet { return w.fleet }

// Ready is closed once the worker has its streams and consumers, and takes jobs.
func (w *Worker) Ready() <-chan struct{} { return w.ready }

// Abort cuts a shutdown's grace short. Calls in flight are cancelled, and their jobs handed back.
func (w *Worker) Abort() { w.abort() }

// errClosed ends a worker whose connection will not come back.
var errClosed = errors.New("the NATS connection was closed")

// Run works until ctx ends, then finishes the calls in flight, hands back all
// other jobs, and returns nil. It may be called once. The connection should
// reconnect without limit.
func (w *Worker) Run(ctx context.Context, nc *nats.Conn) error {
	defer w.abort()
	if err := w.untilBrokerIsReady(ctx, nc, func() error { return w.open(ctx, nc) }); err != nil {
		return unlessStopped(ctx, err)
	}
	w.pulling, w.fail = context.WithCancelCause(ctx)
	defer w.fail(nil)
	w.batcher = w.newBatcher()

	// What serves the jobs outlives them.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	var services sync.WaitGroup
	services.Go(func() { w.state.watch(serving) })
	select {
	case <-w.state.loaded:
		services.Go(func() { w.fleet.Run(serving) })
		services.Go(func() { w.announce(serving) })
		services.Go(func() { w.keepUp(w.pulling) })
		if err := w.untilBrokerIsReady(w.pulling, nc, w.begin); err != nil {
			w.fail(err)
		}
		w.running.Go(w.batcher.Run)
	case <-w.pulling.Done():
	}
	<-w.pulling.Done()

	w.log.Info().Msg("stopping: finishing the calls in flight")
	grace := time.AfterFunc(w.cfg.Grace, w.abort)
	defer grace.Stop()
	w.changing.Lock() // so that no lane is added meanwhile
	w.running.Wait()
	w.changing.Unlock()
	stopServing()
	services.Wait()
	if nc.IsConnected() {
		_ = nc.FlushTimeout(time.Second) // an ack that is lost only causes a redelivery, which finds the outcome
	}
	return unlessStopped(ctx, context.Cause(w.pulling))
}

func (w *Worker) open(ctx context.Context, nc *nats.Conn) (err error) {
	w.store, err = store.Open(ctx, nc, w.cfg.Layout)
	if err != nil {
		return err
	}
	return w.store.Prepare(ctx)
}

func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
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
