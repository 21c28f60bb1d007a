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

func (s *Store) checkpointBucket(ctx context.Context) (jetstream.KeyValue, error) {
	return s.checkpoints.get(func() (jetstream.KeyValue, error) { return s.keyValue(ctx, "CHECKPOINTS") })
}

// entry reads a key from its bucket's leader. A deleted key has a sequence and no data.
func (s *Store) entry(ctx context.Context, part, key string) (*message, error) {
	m, err := s.get(ctx, "KV_"+s.name(part), lastOn("$KV."+s.name(part)+"."+key))
	if errors.Is(err, ErrNotFound) {
		return &message{}, nil
	}
	return m, err
}

// checkpointEntry returns what the bucket holds, without following a ref.
func (s *Store) checkpointEntry(ctx context.Context, key string) (*Checkpoint, error) {
	m, err := s.entry(ctx, "CHECKPOINTS", key)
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

// Checkpoint returns a job's progress, or [ErrNotFound].
func (s *Store) Checkpoint(ctx context.Context, id CheckpointID) (*Checkpoint, error) {
	c, err := s.checkpointEntry(ctx, id.String())
	if err != nil || c.Ref == nil {
		return c, err
	}
	data, err := s.getObject(ctx, c.Ref)
	if err != nil {
		return c, IgnoreMissing(err) // the entry alone still has the spending
	}
	return c, json.Unmarshal(data, c)
}

// SaveCheckpoint stores c unless someone else has written since c was read, and updates its revision.
func (s *Store) SaveCheckpoint(ctx context.Context, id CheckpointID, c *Checkpoint) error {
	kv, err := s.checkpointBucket(ctx)
	if err != nil {
		return err
	}
	old := c.Ref
	data, ref, err := s.packCheckpoint(ctx, id, *c)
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
		return errors.Join(s.whose(ctx, id, c), s.dropObject(ctx, objectOf(ref)))
	} else if err != nil {
		return err
	}
	c.Revision, c.Ref = revision, ref
	return s.dropObject(ctx, objectOf(old))
}

// whose explains a write that was refused: [ErrTaken], or an error after which the write may be tried again.
func (s *Store) whose(ctx context.Context, id CheckpointID, c *Checkpoint) error {
	stored, err := s.checkpointEntry(ctx, id.String())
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

func (s *Store) packCheckpoint(ctx context.Context, id CheckpointID, c Checkpoint) ([]byte, *wire.Ref, error) {
	c.Format, c.Ref = wire.Format, nil
	data, err := wire.Encode(&c)
	if err != nil || len(data) <= s.room(nil) {
		return data, nil, err
	}
	if c.Ref, err = s.putObject(ctx, checkpointObject, id.Task, id.Key, data); err != nil {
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

// DropCheckpoint deletes a job's progress, whoever wrote it.
func (s *Store) DropCheckpoint(ctx context.Context, id CheckpointID) error {
	return s.dropCheckpoint(ctx, id.String())
}

func (s *Store) dropCheckpoint(ctx context.Context, key string) error {
	kv, err := s.checkpointBucket(ctx)
	if err != nil {
		return err
	}
	c, err := s.checkpointEntry(ctx, key)
	if err != nil {
		return IgnoreMissing(err)
	}
	if err := kv.Purge(ctx, key, jetstream.PurgeTTL(time.Second)); err != nil {
		return err
	}
	return s.dropObject(ctx, objectOf(c.Ref))
}

// CheckpointKeys returns the names of the checkpoints that match a filter, such as "invoice.>".
func (s *Store) CheckpointKeys(ctx context.Context, filter string) (map[string]bool, error) {
	if _, err := s.checkpointBucket(ctx); err != nil {
		return nil, err
	}
	prefix := "$KV." + s.name("CHECKPOINTS") + "."
	subjects, err := s.subjects(ctx, "KV_"+s.name("CHECKPOINTS"), prefix+filter)
	keys := make(map[string]bool, len(subjects))
	for subject := range subjects {
		keys[subject[len(prefix):]] = true
	}
	return keys, err
}

// subjects counts a stream's messages by subject.
func (s *Store) subjects(ctx context.Context, name, filter string) (map[string]uint64, error) {
	stream, err := s.JS.Stream(ctx, name) // a handle of its own, since Info writes to it
	if err != nil {
		return nil, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(filter))
	if err != nil {
		return nil, err
	}
	return info.State.Subjects, nil
}
