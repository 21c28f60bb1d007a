package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
)

func (b *broker) sourceConsumer(task string) string { return b.layout.Root() + "-" + task }

// checkSource refuses a stream that a task would harm, or get nothing from.
func (fs *Feeds) checkSource(ctx context.Context, f Feed) error {
	stream, err := fs.js.Stream(ctx, f.Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("%w: task %s reads stream %s, which does not exist", ErrUnfit, f.Task, f.Stream)
	}
	if err != nil {
		return err
	}
	c := stream.CachedInfo().Config
	listed := c.Mirror == nil && len(c.Sources) == 0 && c.SubjectTransform == nil // or else it holds other subjects too
	switch {
	case c.Retention == jetstream.WorkQueuePolicy:
		const refusal = "%w: task %s reads stream %s, a work queue, and would take messages from its other readers"
		return fmt.Errorf(refusal, ErrUnfit, f.Task, f.Stream)
	case listed && !slices.ContainsFunc(c.Subjects, f.overlaps):
		const refusal = "%w: task %s reads %s, but stream %s holds only %s"
		return fmt.Errorf(refusal, ErrUnfit, f.Task, f.Subject, f.Stream, strings.Join(c.Subjects, ", "))
	}
	return nil
}

// overlaps reports whether some subject matches both the feed's filter and pattern.
func (f Feed) overlaps(pattern string) bool {
	a := strings.Split(cmp.Or(f.Subject, ">"), ".")
	b := strings.Split(pattern, ".")
	for i := range min(len(a), len(b)) {
		if a[i] == ">" || b[i] == ">" {
			return true
		}
		if a[i] != b[i] && a[i] != "*" && b[i] != "*" {
			return false
		}
	}
	return len(a) == len(b)
}

// CheckLoops refuses feeds in which a task's outcomes come back to it as jobs, since that would spend without end.
func (fs *Feeds) CheckLoops(feeds []Feed) error {
	readers := map[string]Feed{}
	for _, f := range feeds {
		if f.Stream == fs.outcomes.Stream() {
			readers[f.Task] = f
		}
	}
	tasks := slices.Sorted(maps.Keys(readers))
	entered := map[string]bool{}
	var follow func(path []string) error
	follow = func(path []string) error {
		for _, task := range tasks {
			outcomes := fs.layout.Outcomes(wire.AnyKind, task, "*")
			if len(path) > 0 && !readers[path[len(path)-1]].overlaps(outcomes) {
				continue
			}
			if i := slices.Index(path, task); i >= 0 {
				return fs.loopError(path[i:])
			}
			if !entered[task] {
				entered[task] = true
				if err := follow(append(path, task)); err != nil {
					return err
				}
			}
		}
		return nil
	}
	return follow(nil)
}

// loopError is for tasks of which each reads the next, and the last reads the first.
func (fs *Feeds) loopError(tasks []string) error {
	loop := strings.Join(tasks, " reads ") + " reads " + tasks[0]
	cure := "have source.subject name another task, as in " + fs.layout.Outcomes(wire.Results, "<task>", "*")
	return fmt.Errorf("%w: the tasks' sources make a loop (%s): %s", ErrUnfit, loop, cure)
}
