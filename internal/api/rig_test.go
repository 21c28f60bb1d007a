package api_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/consumer"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/api"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/remote"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/repairtest"
	"github.com/emend/emend/repair/task"
)

const (
	token          = "the-producers-token"
	validatorToken = "the-validators-token"
	numberSchema   = `schema: {type: object, required: [n], properties: {n: {type: integer}}}`
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is a real server, a worker with the tasks count and checked, and the API on a connection of its own.
type rig struct {
	t      testing.TB
	server *natstest.Server
	store  *store.Store
	model  *repairtest.Model
	worker *consumer.Worker
	tasks  []*task.Task
	url    string

	// stop has the API's process begin to stop.
	stop func()
}

// counting replies with the number of the attempt.
func counting(c repairtest.Call) repairtest.Turn {
	if len(c.Messages) > 2 {
		return repairtest.Turn{Text: `{"n":2}`}
	}
	return repairtest.Turn{Text: `{"n":1}`}
}

func newRig(t testing.TB) *rig {
	r := &rig{t: t, server: natstest.Start(t), model: repairtest.Func(counting)}
	r.store = r.server.Store()
	nc := r.server.Connect()
	env := task.Env{Remote: (&remote.Checks{Conn: nc}).Check, Model: func(name string) (repair.Model, error) {
		if name != "" {
			return nil, io.EOF
		}
		return r.model, nil
	}}
	for _, definition := range []string{"name: count\n", "name: checked\nremote: [{subject: validators.checked}]\n"} {
		parsed, err := task.Parse("task", []byte(definition+numberSchema), env)
		must(t, err)
		r.tasks = append(r.tasks, parsed)
	}
	r.worker = consumer.New(consumer.Config{Concurrency: 4})
	must(t, r.worker.SetTasks(env, r.tasks...))
	ended := make(chan error, 1)
	go func() { ended <- r.worker.Run(t.Context(), nc) }()
	t.Cleanup(func() {
		r.worker.Abort()
		t.Log("the worker ended with:", <-ended)
	})
	<-r.worker.Ready()
	return r.another(r.tasks)
}

// another returns the API as a further process serves it.
func (r *rig) another(tasks []*task.Task) *rig {
	next := *r
	ctx, stop := context.WithCancel(r.t.Context())
	handler, err := api.New(ctx, api.Config{
		Store: r.server.Store(), Tasks: func() []*task.Task { return tasks }, Admit: r.worker.Admit,
		Producers: []api.Producer{
			{Name: "billing", Token: token}, {Name: "judge", Token: validatorToken, Validates: []string{"checked", "count"}},
		},
	})
	next.stop = stop
	must(r.t, err)
	server := httptest.NewServer(handler)
	r.t.Cleanup(server.Close)
	next.url = server.URL
	return &next
}

// answer has the keys of all kinds of answer.
type answer struct {
	code   int
	header http.Header

	ID, Key, Status, Reason, Standing, Ticket, Error, Next, Cursor, Fingerprint string

	Value, Meta, Input, Output json.RawMessage
	Holds                      []store.Hold
	Check                      *answer
	Results, Jobs              []answer
}

// patientClient sends no body that the server has refused, however late the refusal is.
var patientClient = &http.Client{Transport: &http.Transport{ExpectContinueTimeout: time.Minute}}

func (r *rig) send(method, path string, body io.Reader, header ...string) answer {
	r.t.Helper()
	request, err := http.NewRequestWithContext(r.t.Context(), method, r.url+path, body)
	must(r.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := patientClient.Do(request)
	must(r.t, err)
	defer response.Body.Close()
	a := answer{code: response.StatusCode, header: response.Header}
	data, err := io.ReadAll(response.Body)
	must(r.t, err)
	if a.code != http.StatusNoContent {
		must(r.t, json.Unmarshal(data, &a))
	}
	return a
}

func (r *rig) want(code int, a answer) answer {
	r.t.Helper()
	if a.code != code {
		r.t.Fatalf("got %d, want %d: %+v", a.code, code, a)
	}
	return a
}

func (r *rig) post(code int, path, body string) answer {
	r.t.Helper()
	return r.want(code, r.send(http.MethodPost, path, strings.NewReader(body)))
}

func (r *rig) get(code int, path string, header ...string) answer {
	r.t.Helper()
	return r.want(code, r.send(http.MethodGet, path, nil, header...))
}

func (r *rig) pause(name string) {
	must(r.t, r.store.Fleet.Pause(r.t.Context(), name, store.Pause{Hold: store.Hold{Cause: "paused"}}))
	natstest.Eventually(r.t, "the worker to pause", func() bool { return len(r.worker.Holds()[name]) > 0 })
}

func (r *rig) resume(name string) { must(r.t, r.store.Fleet.Resume(r.t.Context(), name)) }

func (r *rig) queued() (jobs []*wire.Job) {
	counts, err := r.store.Queue.Counts(r.t.Context())
	must(r.t, err)
	for name := range counts {
		must(r.t, r.store.Queue.Each(r.t.Context(), name, func(_ uint64, m *nats.Msg) error {
			job, err := wire.DecodeJob(m.Data)
			jobs = append(jobs, job)
			return err
		}))
	}
	return jobs
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
