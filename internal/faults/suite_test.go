//go:build linux

package faults

import (
	"context"
	"flag"
	"maps"
	"os"
	"regexp"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/store"
)

const runEnv = "EMEND_TEST_FAULTS"

var seed = flag.Uint64("seed", 1, "chooses the jobs and the faults")

// plan is the size of a run.
type plan struct {
	jobs, faults int

	// haste divides the time between faults.
	haste time.Duration

	// slowCalls, unless zero, is how many calls of a slow job are slow. Under hasty faults a job that is always
	// slow can lose its worker in four calls running, which nothing tells from a job that kills workers.
	slowCalls int32

	// limit is when the faults stop and, half as long again, when the run is given up.
	limit time.Duration
}

var plans = map[string]plan{
	"short": {jobs: 3000, faults: 30, haste: 2, slowCalls: 3, limit: 2 * time.Minute},
	"long":  {jobs: 100_000, faults: 200, haste: 1, limit: 8 * time.Minute},
}

func TestPromisesHoldUnderFaults(t *testing.T) {
	p, ok := plans[os.Getenv(runEnv)]
	if !ok {
		t.Skip("set " + runEnv + " to short or long")
	}
	newRig(t, 3, &provider{jobs: newJobs(*seed, p.jobs), slowCalls: p.slowCalls}, false).runAndCheck(p)
}

// runAndCheck returns the outcomes by id, once it has checked them.
func (r *rig) runAndCheck(p plan) map[string][]*wire.Outcome {
	t := r.t
	began := time.Now()
	h := r.run(p)
	t.Logf("seed %d, nats-server %s: %d jobs and %d billed calls in %v, with %v",
		*seed, r.store.Conn().ConnectedServerVersion(), p.jobs, r.provider.calls.Load(), time.Since(began).Round(time.Second), h)
	if int(h.total.Load()) < p.faults {
		t.Errorf("want at least %d faults", p.faults)
	}

	outcomes, chunks := r.outcomes()
	v := check(r.provider.jobs, maps.Clone(outcomes))
	t.Log("jobs:", v)
	for _, f := range broken {
		for _, job := range v[f][:min(len(v[f]), 10)] {
			t.Errorf("%s: %s", f, job)
		}
	}
	r.checkLeftovers(chunks)
	return outcomes
}

// The workers' proxies take the guard out, and each job is queued twice at once.
func TestCheckerFailsWithoutTheGuard(t *testing.T) {
	if os.Getenv(runEnv) != "short" {
		t.Skip("set " + runEnv + " to short")
	}
	r := newRig(t, 3, &provider{jobs: newJobs(*seed, 200)}, true)
	r.feed(t.Context(), r.provider.jobs, func(j *job) { j.copies.Add(r.send(t.Context(), j)) })
	natstest.Eventually(t, "the queue to empty", func() bool { return r.messages(t.Context(), r.store.Queue.Stream()) == 0 })
	outcomes, _ := r.outcomes()
	v := check(r.provider.jobs, outcomes)
	if t.Log("jobs:", v); len(v[doubled]) == 0 || len(v[overBudget]) == 0 {
		t.Error("want jobs that are doubled, and jobs that are over budget")
	}
}

// feed submits jobs, many at a time, and calls before for each.
func (r *rig) feed(ctx context.Context, jobs []job, before func(*job)) {
	var g errgroup.Group
	g.SetLimit(32)
	for i := range jobs {
		g.Go(func() error {
			before(&jobs[i])
			r.submit(ctx, &jobs[i])
			return nil
		})
	}
	_ = g.Wait()
}

// run does harm for as long as there are jobs, and returns when the workers have stopped.
func (r *rig) run(p plan) *havoc {
	ctx, cancel := within(r.t.Context(), p.limit*3/2)
	defer cancel()
	harm, stopHarm := within(ctx, p.limit)
	defer stopHarm()
	h := &havoc{journal: newLog(r.t, "faults"), kinds: map[string]int{}}
	var beside sync.WaitGroup
	beside.Go(func() { h.wreak(harm, r, *seed, p.haste) })
	supervised, stopSupervising := context.WithCancel(ctx)
	var supervisor sync.WaitGroup
	supervisor.Go(func() { r.supervise(supervised) })

	// Jobs are held back so that they last for all the faults.
	r.feed(ctx, r.provider.jobs, func(j *job) {
		until(harm, func() bool { return j.n*p.faults < int(h.total.Load()+1)*p.jobs })
	})
	until(harm, func() bool {
		return r.messages(harm, r.store.Outcomes.Stream()) >= p.jobs*99/100 && int(h.total.Load()) >= p.faults
	})
	stopHarm()
	beside.Wait()
	switch {
	case !until(ctx, func() bool { return r.messages(ctx, r.store.Queue.Stream()) == 0 }):
		r.t.Errorf("time is up with %d jobs still queued, which count as lost", r.messages(r.t.Context(), r.store.Queue.Stream()))
	case !until(ctx, func() bool { return r.healthy(ctx) }):
		r.t.Error("the replicas do not catch up")
	case !until(ctx, func() bool { return r.hasNoBatches(ctx) }):
		r.t.Error("batches are still under way")
	}
	stopSupervising()
	supervisor.Wait()
	r.stopWorkers()
	return h
}

// supervise starts a worker again that could not start, as it cannot while the broker is away.
func (r *rig) supervise(ctx context.Context) {
	for ; ctx.Err() == nil; pass(ctx, 500*time.Millisecond) {
		for _, w := range r.workers {
			w.start()
		}
	}
}

// mishap matches a race or a panic in a log.
var mishap = regexp.MustCompile(`(?m)WARNING: DATA RACE(\n.*){0,40}|^(panic|fatal error): .*(\n.*){0,20}|.*a job panicked.*`)

func (r *rig) stopWorkers() {
	for _, w := range r.workers {
		select {
		case <-w.signal(syscall.SIGTERM):
		case <-time.After(time.Minute):
			r.t.Error("a worker with nothing to do does not stop")
		}
		if found := mishap.FindString(w.output()); found != "" {
			r.t.Errorf("%s: %s", w.log.Name(), found)
		}
	}
}

// outcomes returns every stored outcome by id, and how many messages their objects take up.
func (r *rig) outcomes() (byID map[string][]*wire.Outcome, chunks int) {
	ctx := r.t.Context()
	objects, err := natstest.JetStream(r.store).ObjectStore(ctx, "EMEND_OBJECTS")
	if err != nil {
		r.t.Fatal(err)
	}
	byID = map[string][]*wire.Outcome{}
	err = r.store.Outcomes.Scan(ctx, store.Scan{}, func(record *store.Record) error {
		o, err := r.store.Outcomes.Load(ctx, record)
		if err != nil {
			return err
		}
		if byID[o.ID] = append(byID[o.ID], o); record.Object() == "" {
			return nil
		}
		info, err := objects.GetInfo(ctx, record.Object())
		if err == nil {
			chunks += int(info.Chunks) + 1
		}
		return err
	})
	if err != nil {
		r.t.Fatal("reading the outcomes: ", err)
	}
	return byID, chunks
}

// checkLeftovers wants nothing but the outcomes' objects and the index of originals, once the sweep that workers make every hour has run.
func (r *rig) checkLeftovers(chunks int) {
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	defer cancel()
	var checkpoints, parts int
	count := func() bool {
		checkpoints, parts = r.messages(ctx, checkpointStream), r.messages(ctx, objectStream)-chunks-r.originals(ctx)
		return checkpoints == 0 && parts == 0
	}
	settled := func() bool { // the marker of a deleted checkpoint takes a moment to expire
		soon, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		return until(soon, count)
	}
	settled()
	r.t.Logf("left to the sweep: %d checkpoints and %d parts of objects", checkpoints, parts)
	if err := r.store.Cleanup.Sweep(ctx, time.Now()); err != nil {
		r.t.Error("sweeping: ", err)
	}
	if !settled() {
		r.t.Errorf("left for good: %d checkpoints and %d parts of objects", checkpoints, parts)
	}
}
