package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

// ErrTaken reports that someone else has written a checkpoint since it was read.
var ErrTaken = errors.New("another worker has the job")

// CheckpointID names one run of one job.
type CheckpointID struct {
	Task, Key, Fingerprint string
	After                  uint64
}

func (id CheckpointID) String() string {
	return id.Task + "." + id.Key + "." + wire.Key(id.Fingerprint)[:12] + "." + strconv.FormatUint(id.After, 10)
}

// Checkpoint is a job's progress, for the next worker that gets it.
type Checkpoint struct {
	Format int `json:"format"`

	// Stream and Seq name the message that the progress was made on.
	Stream string `json:"stream"`
	Seq    uint64 `json:"seq"`

	// Idle says that the job was waiting or handed back, so that a redelivery is no crash of its own.
	Idle bool `json:"idle,omitzero"`

	// Crashes counts workers that died at work on the job since its last attempt.
	Crashes int `json:"crashes,omitzero"`

	// TaskVersion is that of the task that State was made under.
	TaskVersion string       `json:"task_version,omitzero"`
	State       repair.State `json:"state"`

	// Answer is an outcome that could not be written yet.
	Answer *repair.Outcome `json:"answer,omitzero"`

	// Ref points to the whole checkpoint when it is large.
	Ref *wire.Ref `json:"ref,omitzero"`

	// Revision is zero until the checkpoint is stored.
	Revision uint64 `json:"-"`

	// Writer tells a write that timed out but arrived from another worker's.
	Writer string `json:"writer"`
}

// Checkpoints keeps the progress of the jobs that are under way.
type Checkpoints struct {
	*broker
	objects *objects
	opened  lazy[jetstream.KeyValue]
}

func (cs *Checkpoints) bucket(ctx context.Context) (jetstream.KeyValue, error) {
	return cs.opened.get(func() (jetstream.KeyValue, error) { return cs.keyValue(ctx, "CHECKPOINTS") })
}

// stored returns what the bucket holds, without following a ref.
func (cs *Checkpoints) stored(ctx context.Context, key string) (*Checkpoint, error) {
	m, err := cs.entry(ctx, "CHECKPOINTS", key)
	if err != nil {
		return nil, err
	}
	if len(m.Data) == 0 {
		return nil, ErrNotFound
	}
	c := &Checkpoint{Revision: m.Seq}
	if err := json.Unmarshal(m.Data, c); err != nil {
		return nil, fmt.Errorf("checkpoint %s: %w", key, err)
	}
	if c.Format > wire.Format {
		return nil, fmt.Errorf("checkpoint %s has format %d and this emend reads up to %d: upgrade emend", key, c.Format, wire.Format)
	}
	return c, nil
}

// Get returns a job's progress, or [ErrNotFound].
func (cs *Checkpoints) Get(ctx context.Context, id CheckpointID) (*Checkpoint, error) {
	c, err := cs.stored(ctx, id.String())
	if err != nil || c.Ref == nil {
		return c, err
	}
	data, err := cs.objects.read(ctx, c.Ref)
	if err != nil {
		return c, IgnoreMissing(err) // the entry alone still has the spending
	}
	return c, json.Unmarshal(data, c)
}

// Save stores c unless someone else has written since c was read, and updates its revision.
func (cs *Checkpoints) Save(ctx context.Context, id CheckpointID, c *Checkpoint) error {
	kv, err := cs.bucket(ctx)
	if err != nil {
		return err
	}
	old := c.Ref
	data, ref, err := cs.pack(ctx, id, *c)
	if err != nil {
		return err
	}
	var revision uint64
	if c.Revision == 0 {
		revision, err = kv.Create(ctx, id.String(), data)
	} else {
		revision, err = kv.Update(ctx, id.String(), data, c.Revision)
	}
	if code := errorCode(err); code == codeWrongSequence || code == codeWriteUnderWay {
		return errors.Join(cs.whose(ctx, id, c), cs.objects.drop(ctx, objectOf(ref)))
	} else if err != nil {
		return err
	}
	c.Revision, c.Ref = revision, ref
	return cs.objects.drop(ctx, objectOf(old))
}

// whose explains a write that was refused: [ErrTaken], or an error after which the write may be tried again.
func (cs *Checkpoints) whose(ctx context.Context, id CheckpointID, c *Checkpoint) error {
	stored, err := cs.stored(ctx, id.String())
	switch {
	case errors.Is(err, ErrNotFound) && c.Revision > 0, err == nil && stored.Writer != c.Writer && stored.Revision != c.Revision:
		return ErrTaken
	case IgnoreMissing(err) != nil:
		return err
	case err == nil:
		c.Revision, c.Ref = stored.Revision, stored.Ref
	}
	return errors.New("an earlier write of the checkpoint was in the way")
}

func (cs *Checkpoints) pack(ctx context.Context, id CheckpointID, c Checkpoint) ([]byte, *wire.Ref, error) {
	c.Format, c.Ref = wire.Format, nil
	data, err := wire.Encode(&c)
	if err != nil || len(data) <= cs.room(nil) {
		return data, nil, err
	}
	if c.Ref, err = cs.objects.put(ctx, checkpointObject, id.Task, id.Key, data); err != nil {
		return nil, nil, err
	}
	c.Answer = nil
	c.State = repair.State{
		Spent: c.State.Spent, RateLimited: c.State.RateLimited, InFlight: c.State.InFlight, Lost: c.State.Lost,
		History: make([]repair.Attempt, c.State.Spent.Attempts),
	}
	data, err = wire.Encode(&c)
	return data, c.Ref, err
}

func objectOf(ref *wire.Ref) string {
	if ref == nil {
		return ""
	}
	return ref.Object
}

// Drop deletes a job's progress, whoever wrote it.
func (cs *Checkpoints) Drop(ctx context.Context, id CheckpointID) error {
	return cs.dropKey(ctx, id.String())
}

func (cs *Checkpoints) dropKey(ctx context.Context, key string) error {
	kv, err := cs.bucket(ctx)
	if err != nil {
		return err
	}
	c, err := cs.stored(ctx, key)
	if err != nil {
		return IgnoreMissing(err)
	}
	if err := kv.Purge(ctx, key, jetstream.PurgeTTL(time.Second)); err != nil {
		return err
	}
	return cs.objects.drop(ctx, objectOf(c.Ref))
}

// Keys returns the names of the checkpoints that match a filter, such as "invoice.>".
func (cs *Checkpoints) Keys(ctx context.Context, filter string) (map[string]bool, error) {
	if _, err := cs.bucket(ctx); err != nil {
		return nil, err
	}
	prefix := "$KV." + cs.name("CHECKPOINTS") + "."
	subjects, err := cs.subjects(ctx, "KV_"+cs.name("CHECKPOINTS"), prefix+filter)
	keys := make(map[string]bool, len(subjects))
	for subject := range subjects {
		keys[subject[len(prefix):]] = true
	}
	return keys, err
}

func (cs *Checkpoints) clearCrashes(ctx context.Context, key string) error {
	c, err := cs.stored(ctx, key)
	if err != nil || c.State.Lost+c.Crashes == 0 {
		return err
	}
	c.State.Lost, c.Crashes = 0, 0
	data, err := wire.Encode(c)
	if err != nil {
		return err
	}
	kv, err := cs.bucket(ctx)
	if err == nil {
		_, err = kv.Put(ctx, key, data)
	}
	return err
}
