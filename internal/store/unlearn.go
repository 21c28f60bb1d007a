package store

import (
	"context"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

// A deletion leaves no trace in the outcomes stream, so workers that learn are told of it in the state bucket.
const (
	learnsKey    = "learns."    // <task>: a worker has learnt from it
	forgottenKey = "forgotten." // <task>.<key>: the job has been forgotten
)

var isSet = []byte("1")

// MarkLearning has [Cleanup.Forget] note the task's jobs from now on, for [Store.Forgotten].
func (s *Store) MarkLearning(ctx context.Context, task string) error {
	return s.State.putIfChanged(ctx, learnsKey+task, isSet)
}

// Forgotten returns the keys of a task's jobs that were forgotten after a position, and the position
// to ask with next. The first is zero. With an error, it returns those that it has read.
func (s *Store) Forgotten(ctx context.Context, task string, after uint64) (keys []string, next uint64, _ error) {
	prefix := s.State.bucket.subject(forgottenKey + task + ".")
	for {
		m, err := s.get(ctx, s.State.bucket.streamName(), nextOn(prefix+"*", after+1))
		if err != nil {
			return keys, after, IgnoreMissing(err)
		}
		keys = append(keys, strings.TrimPrefix(m.Subject, prefix))
		after = m.Seq
	}
}

// unlearn follows the erasing of a job, if its task learns.
func (cl *Cleanup) unlearn(ctx context.Context, task, key string) error {
	if _, err := cl.state.Get(ctx, learnsKey+task); err != nil {
		return IgnoreMissing(err)
	}
	if err := cl.state.Put(ctx, forgottenKey+task+"."+key, isSet, 0); err != nil {
		return err
	}
	return cl.checkpoints.DropNeighbors(ctx, task, func(n repair.Neighbor) bool { return wire.Key(n.ID) == key })
}

// DropNeighbors takes reviewed jobs out of the checkpoints of a task's other jobs. Each keeps its
// writer, so a worker that has the job goes on with it.
func (cs *Checkpoints) DropNeighbors(ctx context.Context, task string, match func(repair.Neighbor) bool) error {
	keys, err := cs.Keys(ctx, task+".>")
	for key := range keys {
		failed := cs.dropNeighbors(ctx, key, match)
		for isConflict(failed) {
			failed = cs.dropNeighbors(ctx, key, match)
		}
		err = errors.Join(err, IgnoreMissing(failed))
	}
	return err
}

func (cs *Checkpoints) dropNeighbors(ctx context.Context, key string, match func(repair.Neighbor) bool) error {
	c, err := cs.stored(ctx, key)
	if err != nil {
		return err
	}
	old := c.Ref
	if old != nil {
		data, err := cs.objects.read(ctx, old)
		if err != nil {
			return err
		}
		if err := json.Unmarshal(data, c); err != nil {
			return err
		}
	}
	if !c.State.DropNeighbors(match) {
		return nil
	}
	names := strings.Split(key, ".")
	data, ref, err := cs.pack(ctx, CheckpointID{Task: names[0], Key: names[1]}, *c)
	if err != nil {
		return err
	}
	_, err = cs.bucket.write(ctx, change{key: key, value: data, ifRevision: &c.Revision})
	if isConflict(err) {
		_ = cs.objects.drop(ctx, objectOf(ref)) // or else the sweep does
	}
	if err != nil {
		return err
	}
	return cs.objects.drop(ctx, objectOf(old))
}
