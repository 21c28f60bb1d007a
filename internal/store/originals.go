package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
)

// Originals says which job answers, or has answered, each input: the original, of which equal jobs get copies.
//
// An entry only points the way. Whether there is an answer, and to what, is for the original's current outcome to
// say, so an entry that is lost or out of date costs a call and never gives a wrong value.
//
// Entries are messages in the stream of the object store, which workers and reviewers may both write, on the
// subjects original.<task>.<reuse key>.<job's key>.<writer> below that of its chunks. The latest for a reuse key
// counts. That key comes first, so the server finds it in the same time however many there are.
type Originals struct {
	*broker
	objects *objects
	cleanup *Cleanup

	publisher lazy[jetstream.JetStream]

	// offered counts this process's entries since it last looked at the stream's size.
	offered atomic.Int64
}

// Who has written an entry. A reviewer's stays for as long as its job does.
const (
	byWorker   = "worker"
	byReviewer = "reviewer"
)

// Original is one entry.
type Original struct {
	Task, ReuseKey, Key string

	// Seq is that of the job's message, and After that of the outcome which it replaces. A reviewer's entry has neither.
	Seq, After uint64

	// Revision and Time are set on an entry that has been read.
	Revision uint64
	Time     time.Time
}

func (ors *Originals) subject(task, reuseKey, key, writer string) string {
	return ors.objects.chunkSubject("original." + task + "." + reuseKey + "." + key + "." + writer)
}

// guard matches every entry for one reuse key. All writers must spell it alike.
func (ors *Originals) guard(task, reuseKey string) string {
	return ors.subject(task, reuseKey, "*", "*")
}

// Get returns the entry for a reuse key, or [ErrNotFound].
func (ors *Originals) Get(ctx context.Context, task, reuseKey string) (*Original, error) {
	m, err := ors.get(ctx, ors.objects.streamName(), lastOn(ors.guard(task, reuseKey)))
	if err != nil {
		return nil, err
	}
	o := &Original{Task: task, ReuseKey: reuseKey, Revision: m.Seq, Time: m.Time}
	tokens := strings.Split(m.Subject, ".")
	o.Key = tokens[len(tokens)-2]
	if !wire.IsKey(o.Key) { // not emend's, so it is made to name no job
		o.Key = wire.Key(m.Subject)
	}
	_, _ = fmt.Sscan(string(m.Data), &o.Seq, &o.After) // a reviewer's has no body
	return o, nil
}

func (ors *Originals) encode(o Original, revision uint64) *nats.Msg {
	msg := &nats.Msg{
		Subject: ors.subject(o.Task, o.ReuseKey, o.Key, byWorker),
		Header: nats.Header{
			jetstream.ExpectedLastSubjSeqHeader:     {strconv.FormatUint(revision, 10)},
			jetstream.ExpectedLastSubjSeqSubjHeader: {ors.guard(o.Task, o.ReuseKey)},
		},
		Data: []byte(strconv.FormatUint(o.Seq, 10) + " " + strconv.FormatUint(o.After, 10)),
	}
	if revision > 0 {
		msg.Header.Set(jetstream.MsgRollup, jetstream.MsgRollupSubject)
	}
	return msg
}

// Put makes a job the original, if the entry for its reuse key is still
// at revision, or there is none and revision is zero. Otherwise it returns [ErrTaken].
func (ors *Originals) Put(ctx context.Context, o Original, revision uint64) error {
	_, err := ors.publish(ctx, ors.encode(o, revision))
	if errorCode(err) == codeWrongSequence {
		return ErrTaken
	}
	return MarkFull(err)
}

// An Offer is a [Originals.Put] of a first entry that is on its way. The zero value has failed.
type Offer struct{ ack jetstream.PubAckFuture }

// Offer sends a first entry and does not wait, so that the answer comes in with that of the job's next request.
func (ors *Originals) Offer(o Original) Offer {
	publisher, err := ors.publisher.get(ors.cleanup.queue.Publisher)
	if err != nil {
		return Offer{}
	}
	ors.offered.Add(1)
	ack, _ := publisher.PublishMsgAsync(ors.encode(o, 0), jetstream.WithRetryAttempts(0))
	return Offer{ack}
}

// Accepted reports whether the entry is known to be stored. If not, [Originals.Get] tells what is.
func (o Offer) Accepted(ctx context.Context) bool {
	if o.ack == nil {
		return false
	}
	select {
	case <-o.ack.Ok():
		return true
	case <-o.ack.Err(): //nolint:errcheck // whatever the cause, the offer was not accepted
	case <-ctx.Done():
	}
	return false
}

// Progress is how far an original has got.
type Progress int

// The kinds of progress.
const (
	// Ended originals have an outcome, or will not get one.
	Ended Progress = iota

	UnderWay

	// InBatches originals are under way in a provider's batches, which can take days.
	InBatches

	// Interrupted originals have begun, but their message has left the queue. A `run` that resumes sends it again.
	Interrupted
)

// Outcome returns the current outcome of an original that is not under way, or [ErrNotFound].
func (ors *Originals) Outcome(ctx context.Context, o *Original, fingerprint string) (*Record, Progress, error) {
	current, err := ors.cleanup.outcomes.Current(ctx, o.Task, o.Key)
	if IgnoreMissing(err) != nil || current != nil && current.Seq > o.After {
		return current, Ended, err
	}
	progress, err := ors.progress(ctx, o, fingerprint)
	if progress == UnderWay || progress == InBatches || err != nil {
		return nil, progress, err
	}
	// A claim is given up only once the outcome is written, so that may have been just now.
	current, err = ors.cleanup.outcomes.Current(ctx, o.Task, o.Key)
	if current != nil && current.Seq > o.After {
		progress = Ended
	}
	return current, progress, err
}

func (ors *Originals) progress(ctx context.Context, o *Original, fingerprint string) (Progress, error) {
	id := CheckpointID{Task: o.Task, Key: o.Key, Fingerprint: fingerprint, After: o.After}
	c, err := ors.cleanup.checkpoints.stored(ctx, id.String())
	switch {
	case err != nil:
		return Ended, IgnoreMissing(err)
	case c.Seq != o.Seq || ors.cleanup.isFinished(ctx, o.Task, c):
		return Interrupted, nil
	case c.CallerAway > 0: // it may never go on, so no equal job waits for it
		return Ended, nil
	case c.Batched != nil && !c.Batched.Ordinary:
		return InBatches, nil
	}
	return UnderWay, nil
}

// noteDecision makes a job the original once a reviewer has approved or reopened it, since that says
// something of every copy. A discard does not: it is how reviewers close a second item for the same input.
func (ors *Originals) noteDecision(ctx context.Context, d *Draft) {
	r := Record{Header: d.Header}
	if r.Status() != wire.StatusDiscarded {
		ors.Prefer(ctx, d.Task, r.ReuseKey(), d.Key)
	}
}

// Prefer makes a job that has a reviewer's decision the original, in place of any other. It does
// nothing without a reuse key. The decision stands whether or not this succeeds, so it has no error.
func (ors *Originals) Prefer(ctx context.Context, task, reuseKey, key string) {
	if !wire.IsKey(reuseKey) {
		return
	}
	_, _ = ors.publish(context.WithoutCancel(ctx), &nats.Msg{
		Subject: ors.subject(task, reuseKey, key, byReviewer),
		Header:  nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupSubject}},
	})
}

// drop deletes the entries that name a job.
func (ors *Originals) drop(ctx context.Context, task, key string) error {
	all := ors.subject(task, "*", key, "*")
	if _, err := ors.get(ctx, ors.objects.streamName(), lastOn(all)); err != nil {
		return IgnoreMissing(err)
	}
	return ors.objects.purge(ctx, all)
}

// expire deletes the workers' entries that are older than results get.
func (ors *Originals) expire(ctx context.Context) error {
	ttl := time.Duration(ors.layout.ResultTTL)
	if ttl == 0 {
		return nil
	}
	stream, err := ors.js.Stream(ctx, ors.objects.streamName())
	if err != nil {
		return err
	}
	info := stream.CachedInfo()
	all := ors.subject("*", "*", "*", byWorker)
	firstLive, err := ors.firstSince(ctx, info, all, info.TimeStamp.Add(-ttl))
	if err != nil || firstLive <= 1 {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(all), jetstream.WithPurgeSequence(firstLive))
}

const (
	// entryBytes is about what the server stores of an entry.
	entryBytes = 320

	// trimEvery is how many entries a process offers between two looks at the stream's size.
	trimEvery = 256
)

// Trim keeps entries from crowding large jobs out of a stream that has a size: once that is
// half full, the oldest go until they take a quarter. It is cheap to call often.
func (ors *Originals) Trim(ctx context.Context) error {
	if ors.offered.Load() < trimEvery {
		return nil
	}
	ors.offered.Store(0)
	stream, err := ors.js.Stream(ctx, ors.objects.streamName())
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	info := stream.CachedInfo()
	size := uint64(max(info.Config.MaxBytes, 0))
	keep := max(size/4/entryBytes, 1)
	if size == 0 || info.State.Bytes < size/2 || info.State.Msgs <= keep {
		return nil
	}
	all := ors.subject("*", "*", "*", byWorker)
	return stream.Purge(ctx, jetstream.WithPurgeSubject(all), jetstream.WithPurgeKeep(keep))
}
