package consumer_test

import (
	"context"
	"fmt"
	"net"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/goleak"

	"github.com/emend/emend/consumer"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/remote"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/pace"
	"github.com/emend/emend/repair/repairtest"
	"github.com/emend/emend/repair/task"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/nats-io/nats-server/v2/server/ats.Register.func1"))
}

const countTask = `{name: count, schema: {type: object, required: [n], properties: {n: {type: integer, minimum: 0}}}}`

// with adds keys to a task file that is one mapping in braces.
func with(file, keys string) string { return strings.TrimSuffix(file, "}") + ", " + keys + "}" }

type (
	turn = repairtest.Turn
	call = repairtest.Call
)

// document is the input that a call is about.
func document(c call) string {
	if c.IsCanary() {
		return "OK"
	}
	return c.Input()
}

// echo replies with the document, so that a job's input scripts its reply.
func echo(c call) turn { return turn{Text: document(c)} }

// rig is a real broker, and scripted models behind real HTTP.
type rig struct {
	*testing.T
	server *natstest.Server
	store  *store.Store
	model  *repairtest.Model
	urls   map[string]string

	// reuses leaves reuse on. Most tests send one input as many jobs, and timing would decide which of them pay.
	reuses bool
}

func newRig(t *testing.T, answer func(call) turn) *rig {
	t.Parallel()
	r := &rig{T: t, server: natstest.Start(t), urls: map[string]string{}}
	r.store, r.model = r.server.Store(), r.addModel("", answer)
	return r
}

func (r *rig) addModel(name string, answer func(call) turn) *repairtest.Model {
	model := repairtest.Func(answer)
	server := httptest.NewServer(model)
	r.Cleanup(server.Close)
	r.urls[name] = server.URL
	return model
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// link is a worker's way to the broker.
type link struct{ down atomic.Bool }

func (l *link) Dial(network, address string) (net.Conn, error) {
	if l.down.Load() {
		return nil, net.ErrClosed
	}
	return net.Dial(network, address)
}

// worker is a running worker.
type worker struct {
	*consumer.Worker
	nc  *nats.Conn
	env task.Env

	link link

	// stop asks it to stop, and wait returns when it has.
	stop func()
	wait func() error
}

// start runs a worker with the given task files, or else with countTask.
func (r *rig) start(cfg consumer.Config, tasks ...string) *worker {
	r.Helper()
	w := r.build(cfg)
	if len(tasks) == 0 {
		tasks = []string{countTask}
	}
	r.must(w.SetTasks(w.env, r.parse(w, tasks...)...))
	return r.launch(w)
}

func (r *rig) build(cfg consumer.Config) *worker {
	w := &worker{Worker: consumer.New(cfg)}
	w.nc = r.server.Connect(nats.SetCustomDialer(&w.link))
	models := map[string]repair.Model{}
	for name, url := range r.urls {
		client, err := openai.New(openai.Config{Name: name, Model: "scripted", BaseURL: url, Vision: new(true)})
		r.must(err)
		r.Cleanup(client.Close)
		models[name] = w.Fleet().Model(pace.Endpoint{Model: client, Key: client.Endpoint()})
	}
	w.env = task.Env{Remote: (&remote.Checks{Conn: w.nc}).Check, Model: func(name string) (repair.Model, error) {
		if models[name] == nil {
			return nil, fmt.Errorf("no model is named %q", name)
		}
		return models[name], nil
	}}
	return w
}

func (r *rig) parse(w *worker, files ...string) (tasks []*task.Task) {
	for _, file := range files {
		t, err := task.Parse("test.yaml", []byte(file), w.env)
		r.must(err)
		if !r.reuses {
			t.Definition.Reuse = new(false)
		}
		tasks = append(tasks, t)
	}
	return tasks
}

func (r *rig) launch(w *worker) *worker {
	r.Helper()
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- w.Run(ctx, w.nc) }()
	w.stop, w.wait = stop, sync.OnceValue(func() error { return <-ended })
	select {
	case <-w.Ready():
	case err := <-ended:
		r.Fatalf("the worker did not start: %v", err)
	}
	r.Cleanup(w.kill)
	return w
}

// kill ends a worker so that the broker hears nothing more of it.
func (w *worker) kill() {
	w.nc.Close()
	w.stop()
	w.Abort()
	_ = w.wait()
}

// send publishes a message as any producer would.
func (r *rig) send(task, message string) {
	r.Helper()
	_, err := natstest.JetStream(r.store).Publish(r.Context(), "emend.jobs."+task, []byte(message))
	r.must(err)
}

// job is a message with an id, a text input, and any further keys.
func job(id, input string, keys ...string) string {
	return fmt.Sprintf(`{"id":%s,"input":%s}`, wire.Text(id), strings.Join(append([]string{string(wire.Text(input))}, keys...), ","))
}

func (r *rig) eventually(what string, reached func() bool) {
	r.Helper()
	natstest.Eventually(r, what, reached)
}

// outcomeAt waits for the outcome under a key.
func (r *rig) outcomeAt(task, key string) *wire.Outcome {
	r.Helper()
	var record *store.Record
	r.eventually("an outcome of "+task, func() bool {
		record, _ = r.store.Outcomes.Current(r.Context(), task, key)
		return record != nil
	})
	o, err := r.store.Outcomes.Load(r.Context(), record)
	r.must(err)
	return o
}

// expect waits for the outcome of a job of the task "count", and compares its summary.
func (r *rig) expect(id, want string) *wire.Outcome {
	r.Helper()
	return r.expectOf("count", wire.Key(id), want)
}

func (r *rig) expectOf(task, key, want string) *wire.Outcome {
	r.Helper()
	o := r.outcomeAt(task, key)
	if got := strings.TrimSpace(fmt.Sprintf("%s %d %s%.60s", o.Status, o.Attempts, o.Reason, o.Value)); got != want {
		r.Fatalf("job %.40q: got %q (%s), want %q", o.ID, got, o.Detail, want)
	}
	return o
}

// drained waits until no job, checkpoint or job's object is left, and returns the number of outcomes.
func (r *rig) drained() uint64 {
	r.Helper()
	r.eventually("an empty queue", func() bool {
		queued, err := r.store.Queue.Counts(r.Context())
		return err == nil && len(queued) == 0
	})
	r.eventually("no checkpoints", func() bool {
		keys, err := r.store.Checkpoints.Keys(r.Context(), ">")
		return err == nil && len(keys) == 0
	})
	n, err := r.store.Outcomes.Count(r.Context(), "emend.*.*.*")
	r.must(err)
	return n
}

func (r *rig) objects() (names []string) {
	bucket, err := natstest.JetStream(r.store).ObjectStore(r.Context(), "EMEND_OBJECTS")
	r.must(err)
	list, _ := bucket.List(r.Context())
	for _, o := range list {
		kind, _, _ := strings.Cut(o.Name, ".")
		names = append(names, kind)
	}
	return names
}

// jobCalls counts the calls but for canaries.
func (r *rig) jobCalls() int {
	return len(slices.DeleteFunc(r.model.Calls(), call.IsCanary))
}

func (r *rig) awaitCalls(n int) {
	r.Helper()
	r.eventually(fmt.Sprint(n, " calls"), func() bool { return r.jobCalls() >= n })
}

func (r *rig) expectCalls(n int) {
	r.Helper()
	if got := r.jobCalls(); got != n {
		r.Errorf("%d calls, want %d", got, n)
	}
}

// awaitStatus returns the status of the task "count" once it satisfies reached.
func (r *rig) awaitStatus(what string, reached func(store.TaskStatus) bool) (status store.TaskStatus) {
	r.Helper()
	r.eventually(what, func() bool {
		all, _ := r.store.Fleet.Status(r.Context())
		for _, status = range all {
			if status.Task == "count" {
				return reached(status)
			}
		}
		return false
	})
	return status
}

func (r *rig) awaitHold(cause string) store.TaskStatus {
	r.Helper()
	return r.awaitStatus("the hold "+cause, func(s store.TaskStatus) bool { return len(s.Holds) > 0 && s.Holds[0].Cause == cause })
}

// quick has a dead worker's jobs move on soon.
var quick = consumer.Config{AckWait: time.Second}

// gate holds a model's answers until it is opened. It is opened when the test ends.
func gate(t *testing.T) (wait <-chan struct{}, open func()) {
	c := make(chan struct{})
	open = sync.OnceFunc(func() { close(c) })
	context.AfterFunc(t.Context(), open)
	return c, open
}
