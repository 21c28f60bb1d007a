package store

import (
	"context"
	"crypto/rand"
	"errors"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

// Batched is the part of a [Checkpoint] whose job makes its calls in batches.
type Batched struct {
	// Lines are the calls that the job waits for. They are not in its state meanwhile.
	Lines []Line `json:"lines,omitempty"`

	// Wake is the subject on which the job's message is acknowledged, or called back from its wait.
	Wake string `json:"wake"`

	// Form is what the model's client has learnt from the job's last line.
	Form jsontext.Value `json:"form,omitzero"`

	// Failures counts the batches in a row from which the job got only errors.
	Failures int `json:"failures,omitzero"`

	// Ordinary says that the job's calls are ordinary ones from now on.
	Ordinary bool `json:"ordinary,omitzero"`
}

// Line is one call in a batch.
type Line struct {
	Batch string      `json:"batch"`
	Call  repair.Call `json:"call"`

	// Form is the model client's, and Asked the call as the transcript is to have it.
	Form  jsontext.Value `json:"form,omitzero"`
	Asked wire.Call      `json:"asked,omitzero"`

	// CappedAt is the output cap, if a spend cap has lowered it.
	CappedAt int64 `json:"capped_at,omitzero"`

	// End is nil while the batch is under way.
	End *LineEnd `json:"end,omitzero"`
}

// LineEnd is what has become of a [Line]. The zero value is a line that was not run.
type LineEnd struct {
	Status int    `json:"status,omitzero"`
	Body   []byte `json:"body,omitzero"`

	// Lost says that the line may have been run and billed, but has no result.
	Lost bool `json:"lost,omitzero"`
}

// Waits reports whether a line has yet to end. It is false for nil.
func (b *Batched) Waits() bool {
	return b != nil && slices.ContainsFunc(b.Lines, func(l Line) bool { return l.End == nil })
}

// batches returns the names of those that the job has lines in.
func (b *Batched) batches() (names []string) {
	if b == nil {
		return nil
	}
	for _, l := range b.Lines {
		if !slices.Contains(names, l.Batch) {
			names = append(names, l.Batch)
		}
	}
	return names
}

// LineID names a call among those of a task, in up to 64 letters, digits and hyphens.
func LineID(id CheckpointID, call repair.CallID) string {
	_, withinTask, _ := strings.Cut(id.String(), ".")
	return strings.ReplaceAll(withinTask, ".", "-") + "-" + strconv.Itoa(int(call))
}

// parseLineID returns the key of a line's checkpoint, and its call. The id has come from a provider.
func parseLineID(task, id string) (key string, _ repair.CallID, ok bool) {
	parts := strings.Split(id, "-")
	if len(parts) != 4 || !wire.IsKey(parts[0]) || strings.Trim(parts[1]+parts[2], "0123456789abcdef") != "" {
		return "", 0, false
	}
	call, err := strconv.Atoi(parts[3])
	return task + "." + strings.Join(parts[:3], "."), repair.CallID(call), err == nil && !slices.Contains(parts, "")
}

// Deliver puts the end of one of a batch's lines into its job's checkpoint, and wakes
// the job if that was its last. It may be repeated, and does not mind a job that is gone.
func (bs *Batches) Deliver(ctx context.Context, b Batch, lineID string, end LineEnd) error {
	key, call, ok := parseLineID(b.Task, lineID)
	if !ok {
		return nil
	}
	_, err := bs.endLines(ctx, key, func(l Line) *LineEnd {
		if l.Batch != b.Name || l.Call.ID != call {
			return nil
		}
		return &end
	})
	return err
}

// DeliverRest is [Batches.Deliver] for all of a batch's lines that have not ended. That takes a scan of the task's
// checkpoints. One runs at a time, and the batches that wait meanwhile share the next, under the context of the first.
func (bs *Batches) DeliverRest(ctx context.Context, b Batch, end LineEnd) error {
	scan := bs.joinScan(ctx, b, end)
	return scan.run()
}

// A restScan ends the lines of some batches of one task.
type restScan struct {
	// ends is by the batch's name.
	ends map[string]*LineEnd

	// run makes the scan once, and gives each caller its error.
	run func() error
}

// joinScan adds a batch to the next scan of its task. One that has begun may be past some of its lines.
func (bs *Batches) joinScan(ctx context.Context, b Batch, end LineEnd) *restScan {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	scan := bs.nextScans[b.Task]
	if scan == nil {
		scan = &restScan{ends: map[string]*LineEnd{}}
		scan.run = sync.OnceValue(func() error { return bs.runNextScan(ctx, b.Task) })
		bs.nextScans[b.Task] = scan
	}
	scan.ends[b.Name] = &end
	return scan
}

func (bs *Batches) runNextScan(ctx context.Context, task string) error {
	bs.scanning.Lock()
	defer bs.scanning.Unlock()

	bs.mu.Lock()
	ends := bs.nextScans[task].ends
	delete(bs.nextScans, task)
	bs.mu.Unlock()

	_, err := bs.endAllLines(ctx, task, func(l Line) *LineEnd { return ends[l.Batch] })
	return err
}

// WakeAll wakes a task's jobs whose lines have all ended, in case the server has
// forgotten that they were woken. It reports whether there were any.
func (bs *Batches) WakeAll(ctx context.Context, task string) (woke bool, _ error) {
	return bs.endAllLines(ctx, task, func(l Line) *LineEnd { return l.End })
}

// A lineEnder picks a line by returning an end for it, and returns nil for any other.
type lineEnder func(Line) *LineEnd

// scanWidth is how many checkpoints are read at a time when all of a task's are.
const scanWidth = 32

// endAllLines goes on past a checkpoint that fails, so that a broker's hiccup keeps few jobs waiting.
func (bs *Batches) endAllLines(ctx context.Context, task string, endOf lineEnder) (bool, error) {
	keys, err := bs.checkpoints.Keys(ctx, task+".>")
	if err != nil {
		return false, err
	}
	var wokeAny atomic.Bool
	var g errgroup.Group
	g.SetLimit(scanWidth)
	for key := range keys {
		if !bs.checkpoints.nc.IsConnected() { // each read would wait out its timeout
			return false, errors.Join(g.Wait(), nats.ErrDisconnected)
		}
		g.Go(func() error {
			woke, err := bs.endLines(ctx, key, endOf)
			if woke {
				wokeAny.Store(true)
			}
			return err
		})
	}
	err = g.Wait()
	return wokeAny.Load(), err
}

// endLines gives the picked lines of one checkpoint their end, unless they have one, and wakes a job that can go on.
func (bs *Batches) endLines(ctx context.Context, key string, endOf lineEnder) (woke bool, _ error) {
	picks := func(l Line) bool { return endOf(l) != nil }
	id := idOfKey(key)
	turn := &bs.turns[crc32.ChecksumIEEE([]byte(key))%uint32(len(bs.turns))]
	turn.Lock()
	defer turn.Unlock()
	for {
		c, err := bs.read(ctx, id)
		if err != nil || c.Batched == nil || !slices.ContainsFunc(c.Batched.Lines, picks) {
			return false, IgnoreMissing(err)
		}
		changed := c.Batched.end(endOf)

		// A worker that has the job in hand loses it to this write, as to any other, and sends nothing for it.
		isTakenFromWorker := changed && !c.Idle
		if changed {
			c.Writer = rand.Text()
			c.Idle = true
			err = bs.checkpoints.saveHead(ctx, id, c, *c)
		}
		if errors.Is(err, ErrTaken) {
			continue
		}
		canGoOn := c.Idle && !c.Batched.Waits()
		if err == nil && (canGoOn || isTakenFromWorker) {
			return true, bs.wake(ctx, c.Batched.Wake)
		}
		return false, err
	}
}

// read returns the head of a checkpoint that others may be writing. The object
// of a large one can be replaced as it is read, which would hide its lines.
func (bs *Batches) read(ctx context.Context, id CheckpointID) (*Checkpoint, error) {
	for {
		c, err := bs.checkpoints.head(ctx, id)
		if err != nil || c.Ref == nil || c.Batched != nil {
			return c, err
		}
		changed, err := bs.checkpoints.Changed(ctx, id, c)
		if !changed {
			return c, err
		}
	}
}

func (b *Batched) end(endOf lineEnder) (changed bool) {
	for i, l := range b.Lines {
		end := endOf(l)
		if l.End == nil && end != nil {
			b.Lines[i].End = end
			changed = true
		}
	}
	return changed
}

// wake cuts short the delay with which a message was handed back. The server ignores it for one that is
// gone, and keeps it in memory only. A nak that it stores would have it scan all the messages that wait.
func (bs *Batches) wake(ctx context.Context, subject string) error {
	delivery, err := (&nats.Msg{Reply: subject, Sub: &nats.Subscription{}}).Metadata()
	if err != nil {
		return nil //nolint:nilerr // it names no message
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err = bs.checkpoints.nc.RequestWithContext(ctx, subject, []byte("-NAK"))
	if !errors.Is(err, nats.ErrNoResponders) {
		return err
	}
	// The consumer is gone with its deliveries, or else has no leader just now.
	_, lookup := bs.checkpoints.js.Consumer(ctx, delivery.Stream, delivery.Consumer)
	if errors.Is(lookup, jetstream.ErrConsumerNotFound) || errors.Is(lookup, jetstream.ErrStreamNotFound) {
		return nil
	}
	return err
}

// Changed reports whether a checkpoint has been written or deleted since c was saved.
func (cs *Checkpoints) Changed(ctx context.Context, id CheckpointID, c *Checkpoint) (bool, error) {
	m, err := cs.bucket.entry(ctx, id.String())
	return err == nil && m.Seq != c.Revision, err
}

// waitsForBatch reports whether the job with a key waits for a batch on the queue's message at seq.
func (bs *Batches) waitsForBatch(ctx context.Context, task, key string, seq uint64) (bool, error) {
	found, err := bs.checkpointsOf(ctx, task, key)
	waits := func(c *Checkpoint) bool { return c.Seq == seq && c.Idle && c.Batched.Waits() }
	return slices.ContainsFunc(found, waits), err
}

// cancelFor has the batches that hold a job's document ended early, since a
// provider cannot take out one line. It returns how many those are.
func (bs *Batches) cancelFor(ctx context.Context, task, key string) (int, error) {
	found, err := bs.checkpointsOf(ctx, task, key)
	var names []string
	for _, c := range found {
		names = append(names, c.Batched.batches()...)
	}
	if err != nil || len(names) == 0 {
		return 0, err
	}
	return len(names), bs.updateAll(ctx, task, func(b *Batch) { b.Cancel = b.Cancel || slices.Contains(names, b.Name) })
}

func (bs *Batches) checkpointsOf(ctx context.Context, task, key string) (found []*Checkpoint, _ error) {
	names, err := bs.checkpoints.Keys(ctx, task+"."+key+".>")
	for name := range names {
		c, failed := bs.read(ctx, idOfKey(name))
		if failed == nil {
			found = append(found, c)
		}
		err = errors.Join(err, IgnoreMissing(failed))
	}
	return found, err
}
