package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/bench/workload"
	"github.com/emend/emend/internal/store"
)

// feed is how jobs reach the queue.
type feed int

const (
	backlog  feed = iota // all before the workers start
	burst                // all at once, when the workers are ready
	oneByOne             // each a while after the last one's result
)

// idleGap lets the worker and the broker fall asleep between jobs that come one by one.
const idleGap = 5 * time.Millisecond

// throughQueue drives a peer whose processes, made by start, take jobs from NATS.
func throughQueue(start func(*trial) (*process, error)) func(*trial) (time.Time, error) {
	return func(t *trial) (finished time.Time, err error) {
		var workers []*process
		startWorkers := func() error {
			for range t.workers {
				p, err := start(t)
				if err != nil {
					return err
				}
				workers = append(workers, p)
			}
			return nil
		}
		ready := func() error {
			for _, p := range workers {
				if err := t.await(p.said("ready")); err != nil {
					return err
				}
			}
			return t.connect()
		}
		steps := map[feed][]func() error{
			backlog:  {t.startBrokers, t.enqueueAll, startWorkers},
			burst:    {t.startBrokers, startWorkers, ready, t.enqueueAll},
			oneByOne: {t.startBrokers, startWorkers, ready, t.enqueueOneByOne},
		}
		for _, step := range steps[t.feed] {
			if err := step(); err != nil {
				return finished, err
			}
		}
		before := t.used(t.brokers)
		finished, err = t.awaitOutcomes()
		if err != nil {
			return finished, err
		}
		t.worker = t.used(workers)
		t.brokerCPU = t.used(t.brokers).cpu - before.cpu
		return finished, t.store.Outcomes.Scan(t.ctx, store.Scan{}, t.judgeRecord)
	}
}

// taskName is that of the task, among so many, that job n belongs to.
func taskName(n, tasks int) string {
	if tasks == 1 {
		return "invoice"
	}
	return fmt.Sprint("invoice-", n%tasks)
}

func (t *trial) job(n int) (task string, job *wire.Job) {
	task = taskName(n, t.tasks)
	job = &wire.Job{ID: wire.ID(workload.ID(n)), Input: wire.Text(t.shape.Input(n))}
	if t.inline {
		task = wire.InlineTask
		job.Task = fmt.Appendf(nil, `{"instructions":%q,"schema":%s}`, workload.Instructions, workload.Schema())
	}
	return task, job
}

func (t *trial) enqueueAll() error {
	before := t.used(t.brokers)
	var producers errgroup.Group
	producers.SetLimit(32)
	for n := range t.jobs {
		task, job := t.job(n)
		producers.Go(func() error { return t.store.Queue.Enqueue(t.ctx, task, job) })
	}
	err := producers.Wait()
	t.enqueueCPU = t.used(t.brokers).cpu - before.cpu
	return err
}

// enqueueOneByOne times each job as its producer sees it: until a consumer delivers the result.
func (t *trial) enqueueOneByOne() error {
	reader, err := t.js.OrderedConsumer(t.ctx, t.store.Outcomes.Stream(), jetstream.OrderedConsumerConfig{})
	if err != nil {
		return err
	}
	results, err := reader.Messages()
	if err != nil {
		return err
	}
	defer results.Stop()
	for n := range t.jobs {
		time.Sleep(idleGap)
		task, job := t.job(n)
		began := time.Now()
		if err := t.store.Queue.Enqueue(t.ctx, task, job); err != nil {
			return err
		}
		if _, err := results.Next(jetstream.NextContext(t.ctx)); err != nil {
			return err
		}
		t.waits = append(t.waits, time.Since(began))
	}
	slices.Sort(t.waits)
	return nil
}

// awaitOutcomes returns when the last one was stored. It reads none, to leave the CPU to the peer.
func (t *trial) awaitOutcomes() (last time.Time, err error) {
	err = t.await(func() bool {
		stream, err := t.js.Stream(t.ctx, t.store.Outcomes.Stream())
		if err != nil {
			return false
		}
		state := stream.CachedInfo().State
		last = state.LastTime
		return state.Msgs >= uint64(t.jobs)
	})
	return last, err
}

// judgeRecord reads one of emend's outcomes, or another peer's bare value on a subject that ends in the id.
func (t *trial) judgeRecord(r *store.Record) error {
	id, value := r.Subject, r.Data
	if r.Status() != "" {
		o, err := t.store.Outcomes.Load(t.ctx, r)
		if err != nil {
			return err
		}
		id, value = o.ID, o.Value
	}
	if !strings.Contains(r.Subject, "."+string(wire.Results)+".") {
		value = nil
	}
	return t.judge(t.shape, id, value)
}
