package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
)

// The keys of the state bucket that chains use.
const (
	thenKey     = "then."    // <task>: the tasks that it starts, between spaces
	setAsideKey = "setaside" // some next job waits for room in the queue
)

// nextObject is the kind of an object that holds a next job until the queue has room.
const nextObject = "next"

// Chains queues the jobs that results start in other tasks.
type Chains struct {
	*broker
	queue    *Queue
	outcomes *Outcomes
	objects  *objects
	state    *State
}

// NextJob is a job that a result starts.
type NextJob struct {
	Task string    `json:"task"`
	Job  *wire.Job `json:"job"`

	// Header goes with the job's message.
	Header nats.Header `json:"header"`
}

// NewNextJob gives the job's message an id by which the queue drops it if it comes again.
// That is the result's own, so a job that is forgotten and answered anew starts its next ones anew.
func NewNextJob(task string, job *wire.Job, result *wire.Outcome, trace nats.Header) NextJob {
	id := fmt.Sprintf("%s.%s.%d.%s", result.Task, result.Key, result.Time.UnixMilli(), task)
	header := nats.Header{jetstream.MsgIDHeader: {id}}
	maps.Copy(header, trace)
	return NextJob{Task: task, Job: job, Header: header}
}

// Queue stores a next job for good, and may be repeated. If the queue is full the job is set aside for
// [Chains.QueueSetAside]: to wait for room would be to wait for ever, when it is the jobs before that fill it.
func (ch *Chains) Queue(ctx context.Context, next NextJob) error {
	err := ch.publishJob(ctx, next)
	if !errors.Is(err, ErrFull) {
		return err
	}
	data, err := wire.Encode(&next)
	if err != nil {
		return err
	}
	if _, err := ch.objects.put(ctx, nextObject, next.Task, wire.Key(string(next.Job.ID)), data); err != nil {
		return err
	}
	return ch.state.Put(ctx, setAsideKey, isSet, 0)
}

func (ch *Chains) publishJob(ctx context.Context, next NextJob) error {
	msg, err := ch.queue.Message(ctx, next.Task, next.Job)
	if err != nil {
		return MarkFull(err)
	}
	msg.Header = next.Header
	ack, err := ch.publish(ctx, msg)
	err = MarkFull(err)
	if notStored := errors.Is(err, ErrFull) || err == nil && ack.Duplicate; notStored {
		if stub, bad := wire.DecodeJob(msg.Data); bad == nil {
			_ = ch.queue.Release(ctx, next.Task, stub) // or else the sweep does
		}
	}
	return err
}

// QueueSetAside queues the jobs that were set aside, as far as there is room. With none it costs one read.
func (ch *Chains) QueueSetAside(ctx context.Context) error {
	flag, err := ch.state.bucket.entry(ctx, setAsideKey)
	if err != nil || len(flag.Data) == 0 {
		return err
	}
	err = ch.objects.dropIf(ctx, func(o object) (bool, error) {
		if o.kind != nextObject || o.size <= 0 || o.size > 2*wire.MaxJobBytes {
			return false, nil
		}
		data, err := ch.objects.read(ctx, &wire.Ref{Object: o.name, Bytes: o.size})
		if err != nil {
			return false, IgnoreMissing(err) // another worker has queued it
		}
		var next NextJob
		if json.Unmarshal(data, &next) != nil || next.Job == nil {
			return false, nil // it is not emend's, or a later version's
		}
		err = ch.publishJob(ctx, next)
		if errors.Is(err, ErrBadJob) { // likewise
			return false, nil
		}
		return true, err
	})
	if err == nil { // unless a job has been set aside meanwhile
		_, err = ch.state.bucket.write(ctx, change{key: setAsideKey, ifRevision: &flag.Seq})
	}
	if errors.Is(err, ErrFull) || isConflict(err) {
		return nil
	}
	return err
}

// Approvals finds or creates the consumer through which the workers of a task share its results from now on,
// without their bodies. No subject tells approvals from the others.
func (ch *Chains) Approvals(ctx context.Context, task string, ackWait time.Duration) (jetstream.Consumer, error) {
	name := ch.layout.Root() + "+then-" + task // no source's consumer has a plus sign
	c, err := ch.js.Consumer(ctx, ch.outcomes.Stream(), name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		c, err = ch.js.CreateConsumer(ctx, ch.outcomes.Stream(), jetstream.ConsumerConfig{
			Durable: name, FilterSubject: ch.layout.Outcomes(wire.Results, task, "*"), HeadersOnly: true,
			DeliverPolicy: jetstream.DeliverNewPolicy, AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait,
			MaxDeliver: -1, MaxWaiting: 10_000, Metadata: stamp(),
		})
	}
	if errors.Is(err, jetstream.ErrConsumerExists) {
		c, err = ch.js.Consumer(ctx, ch.outcomes.Stream(), name)
	}
	if err != nil {
		return nil, fmt.Errorf("consumer %s of stream %s: %w", name, ch.outcomes.Stream(), err)
	}
	return c, nil
}

// Share tells those who lack a task's file which tasks it starts.
func (ch *Chains) Share(ctx context.Context, task string, next []string) error {
	return ch.state.putIfChanged(ctx, thenKey+task, []byte(strings.Join(next, " ")))
}

// After returns the tasks that a task starts, and those that they do, as their workers last shared them.
func (ch *Chains) After(ctx context.Context, task string) ([]string, error) {
	if err := wire.ValidTask(task); err != nil {
		return nil, err
	}
	chain := []string{task}
	for i := 0; i < len(chain); i++ {
		names, err := ch.state.Get(ctx, thenKey+chain[i])
		if IgnoreMissing(err) != nil {
			return nil, err
		}
		for _, name := range strings.Fields(string(names)) {
			if wire.ValidTask(name) == nil && !slices.Contains(chain, name) {
				chain = append(chain, name)
			}
		}
	}
	return chain[1:], nil
}
