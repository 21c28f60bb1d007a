package store_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	servertest "github.com/nats-io/nats-server/v2/test"
	"github.com/nats-io/nats.go"

	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/repairtest"
)

// serveRoles starts a server with a user for each role of the permissions file that users get.
func serveRoles(t *testing.T) (url string) {
	conf, err := os.ReadFile("../../examples/nats/permissions.conf")
	noError(t, err)
	conf = fmt.Appendf(conf, `
listen: "127.0.0.1:-1"
jetstream {store_dir: %q}
authorization {users: [
  {user: producer, password: test, permissions: $EMEND_PRODUCER}
  {user: worker, password: test, permissions: $EMEND_WORKER}
  {user: reviewer, password: test, permissions: $EMEND_REVIEWER}
]}`, t.TempDir())
	path := filepath.Join(t.TempDir(), "nats.conf")
	noError(t, os.WriteFile(path, conf, 0o600))
	server, _ := servertest.RunServerWithConfig(path)
	t.Cleanup(func() {
		server.Shutdown()
		server.WaitForShutdown()
	})
	return server.ClientURL()
}

func signIn(t *testing.T, url, role string) *nats.Conn {
	nc, err := nats.Connect(url, nats.UserInfo(role, "test"), nats.CustomInboxPrefix("_INBOX_"+role),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	noError(t, err)
	t.Cleanup(nc.Close)
	return nc
}

// storeAs opens a store for a role that the server must refuse nothing.
func storeAs(t *testing.T, url, role string) *store.Store {
	nc := signIn(t, url, role)
	nc.SetErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { t.Errorf("%s: %v", role, err) })
	t.Cleanup(func() { noError(t, nc.Flush()) })
	s, err := store.Open(t.Context(), nc, wire.Layout{})
	noError(t, err)
	return s
}

func TestEachRoleCanDoItsWork(t *testing.T) {
	url := serveRoles(t)
	worker := storeAs(t, url, "worker")
	work(t, worker, repairtest.Func(func(c repairtest.Call) repairtest.Turn {
		if c.N > 9 || strings.Contains(c.Text(), "easy") {
			return repairtest.Turn{Text: "7"}
		}
		return repairtest.Turn{Text: "many"}
	}))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	// Each job is so large that reading it takes flow control.
	producer := storeAs(t, url, "producer")
	c, err := client.New(ctx, producer.Conn(), wire.Layout{})
	noError(t, err)
	meta := wire.Text(strings.Repeat("x", 5<<20))
	ask := func(id string, want repair.Status) {
		t.Helper()
		ticket, err := c.Submit(ctx, "count", wire.Job{ID: wire.ID(id), Input: wire.Text(id), Meta: meta})
		noError(t, err)
		o, err := c.Wait(ctx, ticket)
		if noError(t, err); o.Status != want || len(o.Meta) != len(meta) {
			t.Fatalf("job %s ends as %s with %d bytes of meta, want %s", id, o.Status, len(o.Meta), want)
		}
	}
	for _, id := range []string{"approve", "discard", "retry"} {
		ask(id, repair.Fallback)
	}
	ask("easy", repair.FirstTry)

	decideAll(ctx, t, review.NewDesk(storeAs(t, url, "reviewer"), review.Config{}))
	var results int
	err = c.Results(ctx, "reader", "count", func(context.Context, *wire.Outcome) error {
		if results++; results == 3 {
			return store.ErrStop
		}
		return nil
	})
	if !errors.Is(err, store.ErrStop) {
		t.Fatalf("after %d results: %v", results, err)
	}
	ask("approve", wire.StatusApproved)
	ask("discard", wire.StatusDiscarded)
	ask("retry", repair.FirstTry)

	known, err := producer.Fleet.HasWorker(ctx, "count")
	if noError(t, err); !known {
		t.Error("the producer sees no worker")
	}
	natstest.Eventually(t, "the worker to report nothing left to do", func() bool {
		status, err := worker.Fleet.Status(ctx)
		noError(t, err)
		return status[0].Queued+status[0].Running+status[0].Review == 0
	})
	noError(t, errors.Join(worker.Fleet.Pause(ctx, "count", store.Pause{}), worker.Fleet.Resume(ctx, "count"), worker.Cleanup.Sweep(ctx, time.Now())))
}

func TestTheRolesCoverChainsAndReuse(t *testing.T) {
	url := serveRoles(t)
	worker := storeAs(t, url, "worker")
	never := repairtest.Func(func(repairtest.Call) repairtest.Turn { return repairtest.Turn{Text: "many"} })
	work(t, worker, never, "{name: count, schema: {type: integer}, then: [next]}", "{name: next, labels: [many, few]}")
	producer := storeAs(t, url, "producer")
	await := func(task, id string) (r *store.Record) {
		natstest.Eventually(t, "an outcome of "+task, func() bool {
			r, _ = worker.Outcomes.Find(t.Context(), task, id)
			return r != nil
		})
		return r
	}
	noError(t, producer.Queue.Enqueue(t.Context(), "count", &wire.Job{ID: "approve", Input: wire.Text("sheep")}))
	await("count", "approve")
	decideAll(t.Context(), t, review.NewDesk(storeAs(t, url, "reviewer"), review.Config{}))
	await("next", "approve")
	noError(t, producer.Queue.Enqueue(t.Context(), "count", &wire.Job{ID: "copy", Input: wire.Text("sheep")}))
	await("next", "copy")
	if status := await("count", "copy").Status(); status != wire.StatusApproved {
		t.Errorf("the copy is %s", status)
	}
}

// decideAll does to each item what its id says.
func decideAll(ctx context.Context, t *testing.T, desk *review.Desk) {
	noError(t, desk.List(ctx, review.Filter{}, 0, func(s review.Summary) error {
		item, err := desk.Find(ctx, "count", s.ID)
		switch {
		case err != nil:
		case strings.HasSuffix(s.ID, "approve"):
			_, err = desk.Approve(ctx, item, "test", []byte("1"), "")
		case strings.HasSuffix(s.ID, "discard"):
			_, err = desk.Discard(ctx, item, "test", "")
		default:
			_, err = desk.Retry(ctx, item, "test", review.Changes{})
		}
		return err
	}))
}

func TestEachRoleIsRefusedTheRest(t *testing.T) {
	const key = ".count.0123456789abcdef0123456789abcdef"
	tests := []struct {
		what, subject string
		subscribe     bool
		allowed       string
	}{
		{"queue a job", "emend.jobs.count", false, "producer worker reviewer"},
		{"take a job", "$JS.API.CONSUMER.MSG.NEXT.EMEND_JOBS.count", false, "worker"},
		{"acknowledge a job", "$JS.ACK.EMEND_JOBS.count.1.1.1.1.0", false, "worker"},
		{"write a result", "emend.results" + key, false, "worker reviewer"},
		{"write a review item", "emend.review" + key, false, "worker"},
		{"discard a job", "emend.discarded" + key, false, "worker reviewer"},
		{"delete an outcome", "$JS.API.STREAM.MSG.DELETE.EMEND_OUTCOMES", false, "worker reviewer"},
		{"delete an object", "$JS.API.STREAM.PURGE.OBJ_EMEND_OBJECTS", false, "worker reviewer"},
		{"read a checkpoint", "$JS.API.STREAM.MSG.GET.KV_EMEND_CHECKPOINTS", false, "worker"},
		{"write a checkpoint", "$KV.EMEND_CHECKPOINTS" + key, false, "worker"},
		{"pause a task", "$KV.EMEND_STATE.pause.count", false, "worker"},
		{"change a task's checks", "$KV.EMEND_STATE.task.count", false, "worker"},
		{"create a stream", "$JS.API.STREAM.CREATE.EMEND_JOBS", false, "worker"},
		{"delete the queue's consumer", "$JS.API.CONSUMER.DELETE.EMEND_JOBS.count", false, ""},
		{"empty the queue", "$JS.API.STREAM.PURGE.EMEND_JOBS", false, ""},
		{"empty the outcomes", "$JS.API.STREAM.PURGE.EMEND_OUTCOMES", false, ""},
		{"change a stream", "$JS.API.STREAM.UPDATE.EMEND_OUTCOMES", false, ""},
		{"delete a stream", "$JS.API.STREAM.DELETE.EMEND_OUTCOMES", false, ""},
		{"queue another installation's job", "other.jobs.count", false, ""},
		{"read another installation's outcome", "$JS.API.STREAM.MSG.GET.OTHER_OUTCOMES", false, ""},
		{"listen to the worker's replies", "_INBOX_worker.>", true, "worker"},
		{"listen to the account's replies", "_INBOX.>", true, ""},
	}
	url := serveRoles(t)
	for _, role := range []string{"producer", "worker", "reviewer"} {
		for _, tt := range tests {
			nc := signIn(t, url, role)
			if tt.subscribe {
				_, err := nc.SubscribeSync(tt.subject)
				noError(t, err)
			} else {
				noError(t, nc.Publish(tt.subject, nil))
			}
			noError(t, nc.Flush())
			if refused := errors.Is(nc.LastError(), nats.ErrPermissionViolation); refused == strings.Contains(tt.allowed, role) {
				t.Errorf("may a %s %s? got %t", role, tt.what, !refused)
			}
		}
	}
}
