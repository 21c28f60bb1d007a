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

// work runs a worker for the task "count" until the test ends, or stop is called.
func work(t *testing.T, s *store.Store, model repair.Model) (stop func()) {
	t.Helper()
	w, env := consumer.New(consumer.Config{}), task.Env{Model: func(string) (repair.Model, error) { return model, nil }}
	count, err := task.Parse("count.yaml", []byte("{name: count, schema: {type: integer}}"), env)
	noError(t, err)
	noError(t, w.SetTasks(env, count))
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
