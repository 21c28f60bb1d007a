//go:build linux

package faults

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/store"
)

// ackWait is short, so that many faults outlast it.
const ackWait = 3 * time.Second

// rig is a running installation, with its provider.
type rig struct {
	t        *testing.T
	nodes    []*process
	workers  []*worker
	provider *provider

	// store reaches the nodes without a proxy.
	store *store.Store
}

type worker struct {
	*process
	link *link
}

// newRig starts as many workers as nodes, and returns once they are ready.
func newRig(t *testing.T, size int, p *provider, unguarded bool) *rig {
	r, emend := &rig{t: t, provider: p}, emendProgram(t)
	addresses := r.startNodes(size)
	r.connect(addresses)

	endpoint := httptest.NewServer(p)
	t.Cleanup(endpoint.Close)
	config := r.writeFile("emend.yaml", fmt.Sprintf("nats: {ack_wait: %v}\nmodels: [{model: scripted, base_url: %q%s}]\ntasks: [%q]\n",
		ackWait, endpoint.URL, p.settings, r.writeFile("task.yaml", taskFile)))
	for i := range size {
		l := newLink(t, addresses, unguarded)
		w := &worker{startProcess(t, fmt.Sprint("worker", i), emend, "worker", "--config", config, "--nats", strings.Join(l.urls, ",")), l}
		r.workers = append(r.workers, w)
	}
	for _, w := range r.workers {
		natstest.Eventually(t, "a worker to be ready", func() bool { return !w.start() && strings.Contains(w.output(), `"ready"`) })
	}
	return r
}

func (r *rig) writeFile(name, text string) string {
	path := filepath.Join(r.t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		r.t.Fatal(err)
	}
	return path
}

// startNodes names each node by its index, and returns the addresses for clients.
func (r *rig) startNodes(n int) (addresses []string) {
	program := serverProgram(r.t)
	var routes []string
	for range n {
		addresses, routes = append(addresses, natstest.FreeAddress(r.t)), append(routes, natstest.FreeAddress(r.t))
	}
	for i := range n {
		conf := fmt.Sprintf("server_name: \"%d\"\nlisten: %q\njetstream {store_dir: %q}\n", i, addresses[i], r.t.TempDir())
		if n > 1 { // a node that advertised itself would lead workers around their proxies
			conf += fmt.Sprintf("cluster {name: faults, listen: %q, no_advertise: true, routes: [\"nats://%s\"]}\n",
				routes[i], strings.Join(routes, `", "nats://`))
		}
		r.nodes = append(r.nodes, startProcess(r.t, fmt.Sprint("node", i), program, "-c", r.writeFile("nats.conf", conf)))
	}
	return addresses
}

func (r *rig) connect(addresses []string) {
	nc, err := nats.Connect(strings.Join(addresses, ","), nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1),
		nats.ReconnectWait(100*time.Millisecond), nats.ReconnectBufSize(-1))
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(nc.Close)
	natstest.Eventually(r.t, "the nodes to take streams", func() bool {
		r.store, err = store.Open(r.t.Context(), nc, wire.Layout{})
		return err == nil && r.store.Prepare(r.t.Context()) == nil
	})
}

const (
	checkpointStream = "KV_EMEND_CHECKPOINTS"
	objectStream     = "OBJ_EMEND_OBJECTS"
)

// healthy reports whether every stream has a leader, and replicas that have caught up.
func (r *rig) healthy(ctx context.Context) bool {
	for _, name := range []string{r.store.Queue.Stream(), r.store.Outcomes.Stream(), checkpointStream, objectStream} {
		stream, err := natstest.JetStream(r.store).Stream(ctx, name)
		if err != nil || stream.CachedInfo().Cluster.Leader == "" {
			return false
		}
		for _, replica := range stream.CachedInfo().Cluster.Replicas {
			if !replica.Current || replica.Offline {
				return false
			}
		}
	}
	return true
}

// messages returns how many a stream holds, or -1 if it does not answer.
func (r *rig) messages(ctx context.Context, name string) int {
	stream, err := natstest.JetStream(r.store).Stream(ctx, name)
	if err != nil || stream.CachedInfo().Cluster.Leader == "" {
		return -1
	}
	return int(stream.CachedInfo().State.Msgs)
}

// originals counts the entries of that index, which are in the stream of the object store.
func (r *rig) originals(ctx context.Context) int {
	stream, err := natstest.JetStream(r.store).Stream(ctx, objectStream)
	if err != nil {
		return 0
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter("$O.EMEND_OBJECTS.C.original.>"))
	if err != nil {
		return 0
	}
	return len(info.State.Subjects)
}

// A leader function returns a node's name, or "" if it cannot tell.
type leader func(context.Context, *rig) string

func streamLeader(name string) leader {
	return func(ctx context.Context, r *rig) string {
		if stream, err := natstest.JetStream(r.store).Stream(ctx, name); err == nil {
			return stream.CachedInfo().Cluster.Leader
		}
		return ""
	}
}

func consumerLeader(ctx context.Context, r *rig) string {
	if c, err := natstest.JetStream(r.store).Consumer(ctx, r.store.Queue.Stream(), taskName); err == nil && c.CachedInfo().Cluster != nil {
		return c.CachedInfo().Cluster.Leader
	}
	return ""
}

// metaLeader is the node that last logged its election, since only the system account may ask.
func metaLeader(_ context.Context, r *rig) (name string) {
	var latest string
	for i, node := range r.nodes {
		log := node.output()
		if end := strings.LastIndex(log, "Self is new JetStream cluster metadata leader"); end >= 0 {
			if _, when, _ := strings.Cut(log[strings.LastIndex(log[:end], "\n")+1:end], " "); when > latest {
				name, latest = strconv.Itoa(i), when
			}
		}
	}
	return name
}

// within ends after a time, but has no deadline, which JetStream would take for the timeout of each request.
func within(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	time.AfterFunc(d, cancel)
	return ctx, cancel
}

// until reports false if ctx ends before a state is reached.
func until(ctx context.Context, reached func() bool) bool {
	for ctx.Err() == nil {
		if reached() {
			return true
		}
		pass(ctx, 100*time.Millisecond)
	}
	return false
}

// pass lets time go by.
func pass(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
