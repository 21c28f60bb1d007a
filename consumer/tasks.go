package consumer

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair/task"
)

// taskSet is what a worker is to run.
type taskSet struct {
	tasks  []*task.Task
	env    task.Env
	inline *task.Inline
}

// SetTasks replaces the worker's tasks, before or while it runs. After an error
// the old ones stay in force. Jobs in progress finish under the task that they
// began with. If env has models, the worker also runs the task "inline", and
// lets a job name its model.
func (w *Worker) SetTasks(env task.Env, tasks ...*task.Task) error {
	seen := map[string]bool{wire.InlineTask: true}
	for _, t := range tasks {
		if err := wire.ValidTask(t.Name); err != nil {
			return err
		}
		if seen[t.Name] {
			return fmt.Errorf("the task name %q is taken", t.Name)
		}
		seen[t.Name] = true
		if t.Output == nil || len(t.Steps) == 0 {
			return fmt.Errorf("task %s needs an output and a model", t.Name)
		}
	}
	if _, err := task.InChainOrder(tasks); err != nil {
		return err
	}
	set := &taskSet{tasks: tasks, env: env}
	if env.Model != nil {
		set.env.Ceiling = w.cfg.Limits
		set.inline = task.NewInline(set.env)
	}
	w.changing.Lock()
	defer w.changing.Unlock()
	select {
	case <-w.ready:
		defer w.report.raise()
		return w.apply(set)
	default:
		w.tasks = set
		return nil
	}
}

// begin puts the first tasks in force.
func (w *Worker) begin() error {
	w.changing.Lock()
	defer w.changing.Unlock()
	if err := w.apply(w.tasks); err != nil {
		return err
	}
	w.publishPresence(w.pulling)
	close(w.ready)
	return nil
}

// apply puts a set of tasks in force, wholly or not at all.
func (w *Worker) apply(set *taskSet) error {
	if w.pulling.Err() != nil {
		return errors.New("the worker is stopping")
	}
	wanted, err := w.assignments(set)
	if err == nil {
		err = w.store.Feeds.CheckLoops(slices.Collect(maps.Keys(wanted)))
	}
	if err != nil {
		return err
	}
	old, next := w.laneList(), map[store.Feed]*lane{}
	for _, l := range old {
		if wanted[l.feed] != nil {
			next[l.feed] = l
		}
	}
	var added []*lane
	for feed := range wanted {
		if next[feed] == nil {
			next[feed] = newLane(w, feed)
			added = append(added, next[feed])
		}
	}
	if err := connectAll(w.pulling, added); err != nil {
		return err
	}
	approvals, err := w.connectApprovals(set.tasks)
	if err != nil {
		return err
	}
	w.startChains(approvals)
	w.startLearning(wanted)
	w.probes.Clear() // they are those of the old tasks' checks
	for feed, l := range next {
		l.assign(wanted[feed])
	}
	w.mu.Lock()
	w.lanes = next
	w.mu.Unlock()
	for _, l := range old {
		if next[l.feed] == nil {
			l.close()
		}
	}
	for _, l := range added {
		w.running.Go(l.run)
	}
	w.watchAudits(set.tasks)
	w.publishDefinitions()
	return nil
}

func (w *Worker) laneList() []*lane {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.lanes))
}
