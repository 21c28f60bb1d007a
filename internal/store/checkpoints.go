package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

// ErrTaken reports that someone else has written a checkpoint since it was read.
var ErrTaken = errors.New("another worker has the job")

// checkpointFormat is the version of a checkpoint. It is counted apart from that
// of outcomes, so that a change to checkpoints leaves readers of results alone.
const checkpointFormat = 2

// format is the earliest whose readers can go on from the checkpoint.
func (c *Checkpoint) format() int {
	hasBranches := len(c.State.Branches) > 0 || c.State.Parts != nil || c.Segments.Last != nil
	if c.Batched != nil || hasBranches {
		return 2
	}
	return 1
}

// CheckpointID names one run of one job.
type CheckpointID struct {
	Task, Key, Fingerprint string
	After                  uint64

	// name is set, in place of Fingerprint and After, in an id that was read from a key.
	name string
}

// idOfKey returns the id of the checkpoint under a key.
func idOfKey(key string) CheckpointID {
	task, rest, _ := strings.Cut(key, ".")
	job, _, _ := strings.Cut(rest, ".")
	return CheckpointID{Task: task, Key: job, name: key}
}

func (id CheckpointID) String() string {
	if id.name != "" {
		return id.name
	}
	return id.Task + "." + id.Key + "." + wire.Key(id.Fingerprint)[:12] + "." + strconv.FormatUint(id.After, 10)
}

// Checkpoint is a job's claim, and its progress for the next worker that gets it.
type Checkpoint struct {
	Format int `json:"format"`

	// Stream and Seq name the message that the progress was made on.
	Stream string `json:"stream"`
	Seq    uint64 `json:"seq"`

	// Idle says that the job was waiting or handed back, so that a redelivery is no crash of its own.
	Idle bool `json:"idle,omitzero"`

	// Crashes counts workers that went silent at work on the job since its last attempt.
	Crashes int `json:"crashes,omitzero"`

	// Silent has the Writer of each of those, where it is known.
	Silent []string `json:"silent,omitempty"`

	// Survived counts workers that turned out to be alive, and so are no longer among the crashes.
	Survived int `json:"survived,omitzero"`

	// Unjudged counts the times in a row that a working validator has failed on the job's reply.
	Unjudged int `json:"unjudged,omitzero"`

	// CallerAway counts the times in a row that the caller who judges the job has not answered.
	CallerAway int `json:"caller_away,omitzero"`

	// TaskVersion is that of the task that State was made under.
	TaskVersion string       `json:"task_version,omitzero"`
	State       repair.State `json:"state"`

	// Answer is an outcome that could not be written yet.
	Answer *repair.Outcome `json:"answer,omitzero"`

	// Transcript has the calls so far, for a review item or a task that keeps its jobs.
	Transcript wire.Transcript `json:"transcript,omitzero"`

	// Batched is nil unless the job's calls go in a provider's batches.
	Batched *Batched `json:"batched,omitzero"`

	Segments Segments `json:"segments,omitzero"`

	// Ref points to the whole checkpoint when it is large.
	Ref *wire.Ref `json:"ref,omitzero"`

	// Revision is zero until the checkpoint is stored.
	Revision uint64 `json:"-"`

	// Writer tells a write that timed out but arrived from another worker's.
	Writer string `json:"writer"`
}

// ClearCrashes forgets the workers that the job has lost.
func (c *Checkpoint) ClearCrashes() {
	c.Crashes = 0
	c.Silent = nil
	c.Survived = 0
}

// Checkpoints keeps the progress of the jobs that are under way.
//
// A crash of the server can bring back a checkpoint that was deleted (see
// [bucket]). Its job has left the queue, so [Cleanup.Sweep] deletes it again.
type Checkpoints struct {
	*broker
	bucket  *bucket
	objects *objects
}

// checkpointMarkerTTL is how long a deleted checkpoint leaves a marker. The server takes nothing shorter.
const checkpointMarkerTTL = time.Second

// stored returns what the bucket holds, without following a ref.
func (cs *Checkpoints) stored(ctx context.Context, key string) (*Checkpoint, error) {
	m, err := cs.bucket.entry(ctx, key)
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
	if c.Format > checkpointFormat {
		return nil, fmt.Errorf("checkpoint %s has format %d and this emend reads up to %d: upgrade emend",
			key, c.Format, checkpointFormat)
	}
	return c, nil
}

// Get returns a job's progress, or [ErrNotFound].
func (cs *Checkpoints) Get(ctx context.Context, id CheckpointID) (*Checkpoint, error) {
	c, err := cs.head(ctx, id)
	if err != nil {
		return c, err
	}
	return c, cs.readSegments(ctx, c)
}

// head returns a checkpoint without the entries that its segments have.
func (cs *Checkpoints) head(ctx context.Context, id CheckpointID) (*Checkpoint, error) {
	c, err := cs.stored(ctx, id.String())
	if err != nil || c.Ref == nil {
		return c, err
	}
	data, err := cs.objects.read(ctx, c.Ref)
	if err != nil {
		c.Segments = Segments{}
		return c, IgnoreMissing(err) // the entry alone still has the spending
	}
	return c, json.Unmarshal(data, c)
}

// Save stores c unless someone else has written since c was read, and updates its revision.
func (cs *Checkpoints) Save(ctx context.Context, id CheckpointID, c *Checkpoint) error {
	head, err := cs.withoutSegments(ctx, id, c)
	if err != nil {
		return err
	}
	return cs.saveHead(ctx, id, c, head)
}

// saveHead is [Checkpoints.Save] once head is what is to be written of c.
func (cs *Checkpoints) saveHead(ctx context.Context, id CheckpointID, c *Checkpoint, head Checkpoint) error {
	old := c.Ref
	data, ref, err := cs.pack(ctx, id, head)
	if err != nil {
		return err
	}
	revision, err := cs.bucket.write(ctx, change{key: id.String(), value: data, ifRevision: &c.Revision})
	if isConflict(err) && c.Revision == 0 {
		revision, err = cs.writeOverMarker(ctx, id.String(), data, err)
	}
	if isConflict(err) {
		return errors.Join(cs.whose(ctx, id, c), cs.objects.drop(ctx, objectOf(ref)))
	} else if err != nil {
		return err
	}
	c.Revision = revision
	c.Ref = ref
	return cs.objects.drop(ctx, objectOf(old))
}

// writeOverMarker repeats a first write that met a conflict, if all that was in its way is a marker.
func (cs *Checkpoints) writeOverMarker(ctx context.Context, key string, data []byte, conflict error) (uint64, error) {
	m, err := cs.bucket.entry(ctx, key)
	if err != nil {
		return 0, err
	}
	if len(m.Data) > 0 {
		return 0, conflict
	}
	return cs.bucket.write(ctx, change{key: key, value: data, ifRevision: &m.Seq})
}

// whose explains a write that was refused: [ErrTaken], or an error after which the write may be tried again.
func (cs *Checkpoints) whose(ctx context.Context, id CheckpointID, c *Checkpoint) error {
	stored, err := cs.stored(ctx, id.String())
	switch {
	case errors.Is(err, ErrNotFound):
		if c.Revision > 0 {
			return ErrTaken
		}
	case err != nil:
		return err
	case stored.Writer != c.Writer && stored.Revision != c.Revision:
		return ErrTaken
	default:
		c.Revision = stored.Revision
		c.Ref = stored.Ref
	}
	return errors.New("an earlier write of the checkpoint was in the way")
}

func (cs *Checkpoints) pack(ctx context.Context, id CheckpointID, c Checkpoint) ([]byte, *wire.Ref, error) {
	c.Format = c.format()
	c.Ref = nil
	data, err := c.encode()
	if err != nil || len(data) <= cs.room(nil) {
		return data, nil, err
	}
	c.Ref, err = cs.objects.put(ctx, checkpointObject, id.Task, id.Key, data)
	if err != nil {
		return nil, nil, err
	}
	c.Answer = nil
	c.Batched = nil
	c.Transcript = wire.Transcript{}
	c.State = spendingOf(&c.State)
	data, err = c.encode()
	return data, c.Ref, err
}

// spendingOf returns a state with nothing of s but what it has spent.
func spendingOf(s *repair.State) repair.State {
	return repair.State{
		Spent: s.Spent, RateLimited: s.RateLimited, InFlight: s.InFlight, Lost: s.Lost,
		History: make([]repair.Attempt, s.Spent.Attempts),
	}
}

// encode writes format 1, in which a state that has a "last" value has a "whole" one too.
func (c *Checkpoint) encode() ([]byte, error) {
	type state struct {
		*repair.State
		Whole *repair.Candidate `json:"whole,omitzero"`
	}
	return wire.Encode(&struct {
		*Checkpoint
		State state `json:"state"`
	}{c, state{&c.State, c.State.Last}})
}

func objectOf(ref *wire.Ref) string {
	if ref == nil {
		return ""
	}
	return ref.Object
}

// Release deletes a checkpoint that the caller has saved, unless someone has
// written it since. It awaits no answer: one that is missed is left to the sweep.
func (cs *Checkpoints) Release(ctx context.Context, id CheckpointID, c *Checkpoint) error {
	marker := change{key: id.String(), ttl: checkpointMarkerTTL, ifRevision: &c.Revision}
	if err := cs.bucket.send(ctx, marker); err != nil {
		return err
	}
	return cs.dropObjects(ctx, c)
}

// Drop deletes a job's progress, whoever wrote it.
func (cs *Checkpoints) Drop(ctx context.Context, id CheckpointID) error {
	return cs.dropKey(ctx, id.String())
}

func (cs *Checkpoints) dropKey(ctx context.Context, key string) error {
	c, err := cs.stored(ctx, key)
	if err != nil {
		return IgnoreMissing(err)
	}
	if _, err := cs.bucket.write(ctx, change{key: key, ttl: checkpointMarkerTTL}); err != nil {
		return err
	}
	return cs.dropObjects(ctx, c)
}

// Keys returns the names of the checkpoints that match a filter, such as "invoice.>".
func (cs *Checkpoints) Keys(ctx context.Context, filter string) (map[string]bool, error) {
	return cs.bucket.keys(ctx, filter)
}

func (cs *Checkpoints) clearCrashes(ctx context.Context, key string) error {
	c, err := cs.stored(ctx, key)
	if err != nil || c.State.Lost+c.Crashes == 0 {
		return err
	}
	c.State.Lost = 0
	c.ClearCrashes()
	data, err := c.encode()
	if err != nil {
		return err
	}
	_, err = cs.bucket.write(ctx, change{key: key, value: data})
	return err
}
