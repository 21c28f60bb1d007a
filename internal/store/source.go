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
	} else if err != nil {
		return err
	}
	c := stream.CachedInfo().Config
	listed := c.Mirror == nil && len(c.Sources) == 0 && c.SubjectTransform == nil // or else it holds other subjects too
	switch {
	case c.Retention == jetstream.WorkQueuePolicy:
		return fmt.Errorf("%w: task %s reads stream %s, a work queue, and would take messages from its other readers", ErrUnfit, f.Task, f.Stream)
	case listed && !slices.ContainsFunc(c.Subjects, f.overlaps):
		return fmt.Errorf("%w: task %s reads %s, but stream %s holds only %s", ErrUnfit, f.Task, f.Subject, f.Stream, strings.Join(c.Subjects, ", "))
	}
	return nil
}

// overlaps reports whether some subject matches both the feed's filter and pattern.
func (f Feed) overlaps(pattern string) bool {
	a, b := strings.Split(cmp.Or(f.Subject, ">"), "."), strings.Split(pattern, ".")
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
	tasks, entered := slices.Sorted(maps.Keys(readers)), map[string]bool{}
	var follow func(path []string) error
	follow = func(path []string) error {
		for _, task := range tasks {
			if len(path) > 0 && !readers[path[len(path)-1]].overlaps(fs.layout.Outcomes(wire.AnyKind, task, "*")) {
				continue
			}
			if i := slices.Index(path, task); i >= 0 {
				return fmt.Errorf("%w: the tasks' sources make a loop (%s reads %s): have source.subject name another task, as in %s",
					ErrUnfit, strings.Join(path[i:], " reads "), task, fs.layout.Outcomes(wire.Results, "<task>", "*"))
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
