package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

// segmentSize is the size in bytes from which the new entries of a checkpoint's lists are stored apart.
const segmentSize = 32 << 10

// Segments says which entries of a checkpoint are stored apart from it, in a chain of objects. A job with branches
// is saved after each of its many calls, and would otherwise write all that they have brought over and over.
type Segments struct {
	Last *wire.Ref `json:"last,omitzero"`

	// These count the entries of each list that the segments have.
	Parts    int `json:"parts,omitzero"`
	Pages    int `json:"pages,omitzero"`
	Messages int `json:"messages,omitzero"`
	Calls    int `json:"calls,omitzero"`
}

// segment has entries of the lists of a checkpoint that are only ever appended to.
type segment struct {
	Previous   *wire.Ref           `json:"previous,omitzero"`
	Parts      []repair.EndedPart  `json:"parts,omitempty"`
	Pages      []repair.Transcript `json:"pages,omitempty"`
	Transcript wire.Transcript     `json:"transcript,omitzero"`
}

func (c *Checkpoint) lists() segment {
	s := segment{Pages: c.State.Transcripts, Transcript: c.Transcript}
	if c.State.Parts != nil {
		s.Parts = c.State.Parts.Ended
	}
	return s
}

// setLists leaves alone the parts that c shares with its original, if it is a copy.
func (c *Checkpoint) setLists(s segment) {
	c.State.Transcripts = s.Pages
	c.Transcript = s.Transcript
	if c.State.Parts != nil {
		c.State.Parts = new(*c.State.Parts)
		c.State.Parts.Ended = s.Parts
	}
}

// newEntries returns those that are in no segment yet.
func (c *Checkpoint) newEntries() segment {
	all, stored := c.lists(), c.Segments
	return segment{
		Previous: stored.Last, Parts: all.Parts[stored.Parts:], Pages: all.Pages[stored.Pages:],
		Transcript: wire.Transcript{
			Messages: all.Transcript.Messages[stored.Messages:], Calls: all.Transcript.Calls[stored.Calls:],
		},
	}
}

// withoutSegments returns what is to be written of c. If its new entries have grown large, it makes a segment of them.
func (cs *Checkpoints) withoutSegments(ctx context.Context, id CheckpointID, c *Checkpoint) (Checkpoint, error) {
	if len(c.State.Branches) == 0 && c.Segments.Last == nil {
		return *c, nil
	}
	data, err := wire.Encode(new(c.newEntries()))
	if err != nil {
		return *c, err
	}
	if len(data) >= segmentSize {
		ref, err := cs.objects.put(ctx, checkpointObject, id.Task, id.Key, data)
		if err != nil {
			return *c, err
		}
		all := c.lists()
		c.Segments = Segments{
			Last: ref, Parts: len(all.Parts), Pages: len(all.Pages),
			Messages: len(all.Transcript.Messages), Calls: len(all.Transcript.Calls),
		}
	}
	rest := *c
	rest.setLists(c.newEntries())
	return rest, nil
}

// readSegments completes a checkpoint that has been read. If a segment is gone,
// the job's progress goes with it, and only its spending stays.
func (cs *Checkpoints) readSegments(ctx context.Context, c *Checkpoint) error {
	if c.Segments.Last == nil {
		return nil
	}
	newestFirst := []segment{c.lists()}
	err := cs.eachSegment(ctx, c.Segments.Last, func(_ *wire.Ref, s segment) error {
		newestFirst = append(newestFirst, s)
		return nil
	})
	if errors.Is(err, ErrNotFound) {
		c.Segments = Segments{}
		c.Batched = nil
		c.Transcript = wire.Transcript{}
		c.State = spendingOf(&c.State)
		return nil
	}
	var all segment
	for _, s := range slices.Backward(newestFirst) {
		all.Parts = append(all.Parts, s.Parts...)
		all.Pages = append(all.Pages, s.Pages...)
		all.Transcript.Messages = append(all.Transcript.Messages, s.Transcript.Messages...)
		all.Transcript.Calls = append(all.Transcript.Calls, s.Transcript.Calls...)
	}
	c.setLists(all)
	return err
}

// dropObjects deletes all that a deleted checkpoint points to.
func (cs *Checkpoints) dropObjects(ctx context.Context, c *Checkpoint) error {
	err := cs.eachSegment(ctx, c.Segments.Last, func(ref *wire.Ref, _ segment) error {
		return cs.objects.drop(ctx, ref.Object)
	})
	return errors.Join(IgnoreMissing(err), cs.objects.drop(ctx, objectOf(c.Ref)))
}

// eachSegment visits a chain from its last segment to its first.
func (cs *Checkpoints) eachSegment(ctx context.Context, ref *wire.Ref, visit func(*wire.Ref, segment) error) error {
	for ref != nil {
		data, err := cs.objects.read(ctx, ref)
		if err != nil {
			return err
		}
		var s segment
		if err := json.Unmarshal(data, &s); err != nil {
			return fmt.Errorf("object %s: %w", ref.Object, err)
		}
		if err := visit(ref, s); err != nil {
			return err
		}
		ref = s.Previous
	}
	return nil
}
