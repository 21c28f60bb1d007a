package store_test

import (
	"context"
	"sync"
	"testing"

	"github.com/emend/emend/consumer"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/task"
)

// work runs a worker for the given task files, or else the task "count", until the test ends, or stop is called.
func work(t *testing.T, s *store.Store, model repair.Model, files ...string) (stop func()) {
	t.Helper()
	w, env := consumer.New(consumer.Config{}), task.Env{Model: func(string) (repair.Model, error) { return model, nil }}
	if files == nil {
		files = []string{"{name: count, schema: {type: integer}}"}
	}
	var tasks []*task.Task
	for _, file := range files {
		parsed, err := task.Parse("task.yaml", []byte(file), env)
		noError(t, err)
		tasks = append(tasks, parsed)
	}
	noError(t, w.SetTasks(env, tasks...))
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- w.Run(ctx, s.Conn()) }()
	select {
	case <-w.Ready():
	case err := <-ended:
		t.Fatal(err)
	}
	stop = sync.OnceFunc(func() {
		cancel()
		noError(t, <-ended)
	})
	t.Cleanup(stop)
	return stop
}
