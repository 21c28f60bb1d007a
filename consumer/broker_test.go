package consumer_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/emend/emend/consumer"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/store"
)

func TestDeletedStreamsAndBucketsAreMadeAnew(t *testing.T) {
	r := newRig(t, echo)
	r.start(quick)
	for _, name := range []string{"EMEND_JOBS", "EMEND_OUTCOMES", "KV_EMEND_CHECKPOINTS", "KV_EMEND_STATE", "OBJ_EMEND_OBJECTS"} {
		r.must(natstest.JetStream(r.store).DeleteStream(t.Context(), name))
	}
	r.eventually("the task to be shared again", func() bool {
		_, err := r.store.State.Get(t.Context(), store.DefinitionKey+"count")
		return err == nil
	})
	r.eventually("the queue to be back", func() bool {
		_, err := r.store.Queue.Counts(t.Context())
		return err == nil
	})
	r.send("count", job("1", "no", `"meta":"`+strings.Repeat("x", 600<<10)+`"`)) // it needs a checkpoint, and its outcome an object
	r.expect("1", "fallback 3 attempts")
	r.drained()
}

func TestAWorkerWaitsForItsClusterToFindALeader(t *testing.T) {
	t.Parallel()
	routes := []string{natstest.FreeAddress(t), natstest.FreeAddress(t), natstest.FreeAddress(t)}
	node := func(i int) *server.Server {
		conf := filepath.Join(t.TempDir(), "nats.conf")
		noError(t, os.WriteFile(conf, fmt.Appendf(nil, "server_name: n%d\nlisten: \"127.0.0.1:-1\"\njetstream {store_dir: %q}\ncluster {name: c, listen: %q, routes: [\"nats://%s\"]}",
			i, t.TempDir(), routes[i], strings.Join(routes, `", "nats://`)), 0o600))
		options, err := server.ProcessConfigFile(conf)
		noError(t, err)
		options.NoSigs = true
		s, err := server.NewServer(options)
		noError(t, err)
		s.Start()
		t.Cleanup(s.Shutdown)
		return s
	}
	nc, err := nats.Connect("", nats.InProcessServer(node(0)))
	noError(t, err)
	defer nc.Close()

	warned, warn := context.WithCancel(t.Context())
	defer warn()
	log := zerolog.New(zerolog.NewTestWriter(t)).Hook(zerolog.HookFunc(func(*zerolog.Event, zerolog.Level, string) { warn() }))
	w := consumer.New(consumer.Config{Log: &log})
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() {
		defer stop()
		defer warn()
		t.Log(w.Run(ctx, nc))
	})
	<-warned.Done()
	node(1)
	node(2)
	select {
	case <-w.Ready():
	case <-ctx.Done():
		t.Error("the worker gave up")
	}
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
