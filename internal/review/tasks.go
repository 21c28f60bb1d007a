package review

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/remote"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair/task"
)

// taskSource finds the task that judges an item.
type taskSource struct {
	store  *store.Store
	local  func() ([]*task.Task, error)
	env    task.Env
	inline *task.Inline

	mu     sync.Mutex
	stored map[string]storedTask
}

type storedTask struct {
	definition string
	task       *task.Task
}

// Env is what a task needs to judge values through a store's connection, though not to run.
func Env(s *store.Store) task.Env {
	return task.Env{Remote: (&remote.Checks{Conn: s.Conn()}).Check}
}

func newTaskSource(s *store.Store, local func() ([]*task.Task, error)) *taskSource {
	env := Env(s)
	return &taskSource{store: s, local: local, env: env, inline: task.NewInline(env), stored: map[string]storedTask{}}
}

// Task returns the item's task as it is now, which may be newer than the one it failed.
func (d *Desk) Task(ctx context.Context, it *Item) (*task.Task, error) {
	if it.Task != wire.InlineTask {
		return d.tasks.named(ctx, it.Task)
	}
	if it.Job == nil || it.Job.Task == nil {
		return nil, refuse("the job has no task definition")
	}
	t, err := d.tasks.inline.Compile(it.Job.Task)
	if err != nil {
		return nil, refusal{err}
	}
	return t, nil
}

func (s *taskSource) named(ctx context.Context, name string) (*task.Task, error) {
	shared, err := s.store.Definition(ctx, name)
	if store.IgnoreMissing(err) != nil {
		return nil, err
	}
	if shared.InGo { // a file of that name would leave checks out
		return nil, refuse("task %s has checks written in Go, which only its workers can run: "+
			"retry or discard the item, or serve them as remote checks", name)
	}
	if s.local != nil {
		tasks, err := s.local()
		if err != nil {
			return nil, err
		}
		for _, t := range tasks {
			if t.Name == name {
				return t, nil
			}
		}
	}
	if shared.JSON == nil {
		return nil, refuse("no value can be checked without the definition of task %s: "+
			"add its file to `tasks` in the config", name)
	}
	return s.compiled(name, shared.JSON)
}

func (s *taskSource) compiled(name string, definition []byte) (*task.Task, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stored[name].definition != string(definition) {
		t, err := task.Parse("the stored task "+name, definition, s.env)
		if err != nil {
			return nil, err
		}
		s.stored[name] = storedTask{string(definition), t}
	}
	return s.stored[name].task, nil
}

// StaleTasks warns of each of the named tasks whose file has changed since the workers read it.
// A retry would be paid for, and run with the task as it was. No names means all tasks.
func (d *Desk) StaleTasks(ctx context.Context, names ...string) (warnings []string, _ error) {
	if d.Files == nil {
		return nil, nil
	}
	files, fault := d.Files()
	if fault != nil {
		warnings = append(warnings, "the task files no longer load, so the workers keep the old ones: "+fault.Error())
	}
	for _, file := range files {
		if len(names) > 0 && !slices.Contains(names, file.Name) {
			continue
		}
		shared, err := d.Store.Definition(ctx, file.Name)
		if store.IgnoreMissing(err) != nil {
			return nil, err
		}
		if shared.JSON == nil {
			continue
		}
		running, err := d.tasks.compiled(file.Name, shared.JSON)
		if err != nil || running.Version != file.Version || running.Budget != file.Budget {
			warnings = append(warnings, fmt.Sprintf("the file of task %s has changed, but the workers still have "+
				"the old one: send them SIGHUP or restart them first, or the retry runs with the old task", file.Name))
		}
	}
	return warnings, nil
}
