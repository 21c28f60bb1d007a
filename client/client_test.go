package client_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/repairtest"
	"github.com/emend/emend/repair/task"
)

// rig is a client on a real server, with a model that replies with its input.
type rig struct {
	*client.Client
	t      testing.TB
	server *natstest.Server
	store  *store.Store
	model  *repairtest.Model
}

func newRig(t testing.TB, layout wire.Layout) *rig {
	r := &rig{t: t, server: natstest.Start(t), model: repairtest.Func(func(c repairtest.Call) repairtest.Turn {
		text, _, _ := strings.Cut(c.Input(), "\n")
		return repairtest.Turn{Text: text}
	})}
	var err error
	if r.Client, err = client.New(t.Context(), r.server.Connect(), layout); err != nil {
		t.Fatal(err)
	}
	r.store = r.server.Store()
	return r
}

// work runs a worker for the task "t", whose values are numbers, until stop is called.
func (r *rig) work(limits budget.Limits) (stop func()) {
	env := task.Env{Model: func(string) (repair.Model, error) { return r.model, nil }}
	t, err := task.Parse("t", []byte("{name: t, schema: {type: integer}}"), env)
	w := consumer.New(consumer.Config{Limits: limits})
	if err != nil || w.SetTasks(env, t) != nil {
		r.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(r.t.Context())
	ended, nc := make(chan struct{}), r.server.Connect()
	go func() {
		defer close(ended)
		if err := w.Run(ctx, nc); err != nil {
			r.t.Error(err)
		}
	}()
	stop = func() { cancel(); <-ended }
	r.t.Cleanup(stop)
	<-w.Ready()
	return stop
}

func job(id, input string) wire.Job { return wire.Job{ID: wire.ID(id), Input: wire.Text(input)} }

func numbered(n int) (jobs []wire.Job) {
	for i := range n {
		jobs = append(jobs, job(fmt.Sprint("job ", i), fmt.Sprint(i)))
	}
	return jobs
}

// submit fails unless every job has the standing.
func (r *rig) submit(o client.Options, want client.Standing, jobs ...wire.Job) []client.Ticket {
	r.t.Helper()
	tickets, err := r.Batch("t", o).Submit(r.t.Context(), jobs)
	if err != nil || len(tickets) != len(jobs) {
		r.t.Fatalf("%d tickets for %d jobs: %v", len(tickets), len(jobs), err)
	}
	for _, t := range tickets {
		if t.Standing != want {
			r.t.Fatalf("%s is %s, want %s", t.ID, t.Standing, want)
		}
	}
	return tickets
}

// await returns each ticket's value, or the reason of its fallback.
func (r *rig) await(tickets ...client.Ticket) (got []string) {
	r.t.Helper()
	for o, err := range r.WaitAll(r.t.Context(), tickets) {
		if err != nil {
			r.t.Fatal(err)
		}
		got = append(got, string(o.Value)+string(o.Reason))
	}
	return got
}

func (r *rig) expect(tickets []client.Ticket, want ...string) {
	r.t.Helper()
	if got := r.await(tickets...); !slices.Equal(got, want) {
		r.t.Fatalf("outcomes %q, want %q", got, want)
	}
}

func (r *rig) expectQueued(want uint64) {
	r.t.Helper()
	if queued, err := r.store.Queue.Counts(r.t.Context()); err != nil || queued["t"] != want {
		r.t.Fatalf("%d jobs are queued, want %d (%v)", queued["t"], want, err)
	}
}

var plain client.Options

func TestAnsweredJobsAreNotQueuedAgain(t *testing.T) {
	for _, n := range []int{3, 300} { // by lookups, and by a scan
		r := newRig(t, wire.Layout{})
		r.work(budget.Limits{})
		r.await(r.submit(plain, client.Queued, numbered(n)...)...)
		for i, value := range r.await(r.submit(plain, client.Answered, numbered(n)...)...) {
			if value != fmt.Sprint(i) {
				t.Fatalf("job %d got %s", i, value)
			}
		}
		if calls := len(r.model.Calls()); calls != n {
			t.Errorf("%d calls for %d jobs", calls, n)
		}
	}
}

func TestAnyIDWorksAndAMissingOneIsGiven(t *testing.T) {
	r := newRig(t, wire.Layout{})
	r.work(budget.Limits{})
	ids := []string{"a.b", "* >", "a\r\nb", "請求書", strings.Repeat("x", wire.MaxIDBytes), "", ""}
	for i, id := range ids {
		ticket, err := r.Submit(t.Context(), "t", job(id, fmt.Sprint(i)))
		if err != nil || ticket.ID == "" {
			t.Fatal(ticket, err)
		}
		r.expect([]client.Ticket{ticket}, fmt.Sprint(i))
		for _, name := range []string{ticket.ID, wire.Key(ticket.ID)} {
			if o, err := r.Get(t.Context(), "t", name); err != nil || o.ID != ticket.ID {
				t.Errorf("Get(%q) = %v, %v", name, o, err)
			}
		}
	}
	if _, err := r.Get(t.Context(), "t", "absent"); !errors.Is(err, client.ErrNotFound) {
		t.Errorf("an absent job gives %v", err)
	}
}

func TestAnotherInputNeverGetsTheFirstValue(t *testing.T) {
	r := newRig(t, wire.Layout{})
	stop := r.work(budget.Limits{})
	r.expect(r.submit(plain, client.Queued, job("a", "1")), "1")
	for _, o := range []client.Options{plain, plain, {Again: true}} {
		r.expect(r.submit(o, client.Conflicting, job("a", "2")), "id_conflict")
	}
	stop()
	tickets := r.submit(client.Options{Replace: true}, client.Redone, job("a", "2"))
	r.work(budget.Limits{})
	r.expect(tickets, "2")
}

func TestAgainWaitsForTheNewOutcome(t *testing.T) {
	r := newRig(t, wire.Layout{})
	r.model = repairtest.Func(func(c repairtest.Call) repairtest.Turn { return repairtest.Turn{Text: fmt.Sprint(c.N)} })
	r.work(budget.Limits{})
	r.expect(r.submit(plain, client.Queued, job("a", "x")), "1")
	batch := r.Batch("t", client.Options{Again: true})
	for range 2 { // the row comes twice, and is done anew once
		tickets, err := batch.Submit(t.Context(), []wire.Job{job("a", "x")})
		if err != nil {
			t.Fatal(err)
		}
		r.expect(tickets, "2")
	}
}

func TestAnOldBadJobDoesNotHideANewResult(t *testing.T) {
	r := newRig(t, wire.Layout{})
	greedy := job("a", "1")
	greedy.Budget.Attempts = new(50)
	stop := r.work(budget.Limits{})
	r.expect(r.submit(plain, client.Queued, greedy), "bad_job")
	r.expect(r.submit(plain, client.Queued, greedy), "bad_job")
	stop()

	tickets := r.submit(plain, client.Queued, greedy)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if o, err := r.Wait(ctx, tickets[0]); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a queued job gives %v, %v", o, err)
	}
	r.work(budget.Limits{Attempts: 50})
	r.expect(tickets, "1")
}

func TestCopiesAreNotQueuedButCancelledJobsAre(t *testing.T) {
	r := newRig(t, wire.Layout{})
	jobs := numbered(2500) // more than the head of the queue
	for range 3 {
		tickets := r.submit(plain, client.Queued, jobs...)
		r.submit(plain, client.Repeated, jobs...)
		r.expectQueued(2500)
		if _, err := r.store.Cleanup.Cancel(t.Context(), "t"); err != nil {
			t.Fatal(err)
		}
		if _, err := r.Wait(t.Context(), tickets[0]); !errors.Is(err, client.ErrDropped) {
			t.Fatalf("a cancelled job gives %v", err)
		}
	}
}

func TestAForgottenJobIsQueuedAgain(t *testing.T) {
	r := newRig(t, wire.Layout{})
	jobs := numbered(3)
	r.submit(plain, client.Queued, jobs...)
	if _, err := r.store.Cleanup.Forget(t.Context(), "t", "job 1"); err != nil {
		t.Fatal(err)
	}
	r.submit(plain, client.Queued, jobs[1])
	r.expectQueued(3)
}

func TestCopiesAreFoundAfterTheBrokerHasForgottenTheirIDs(t *testing.T) {
	r := newRig(t, wire.Layout{})
	stream, err := natstest.JetStream(r.store).Stream(t.Context(), r.store.Queue.Stream())
	if err != nil {
		t.Fatal(err)
	}
	config := stream.CachedInfo().Config
	config.Duplicates = 100 * time.Millisecond
	if _, err := natstest.JetStream(r.store).UpdateStream(t.Context(), config); err != nil {
		t.Fatal(err)
	}
	r.submit(plain, client.Queued, job("a", "1"))
	natstest.Eventually(t, "a later id to be forgotten", func() bool {
		ack, err := natstest.JetStream(r.store).Publish(t.Context(), "emend.jobs.other", nil, jetstream.WithMsgID("probe"))
		return err == nil && !ack.Duplicate && ack.Sequence > 2
	})
	r.submit(plain, client.Repeated, job("a", "1"))
}

func TestLargeJobsAndOutcomesAreTransparent(t *testing.T) {
	r := newRig(t, wire.Layout{})
	large := job("a", "7")
	large.Meta = wire.Text(strings.Repeat("m", 3<<20))
	tickets, err := r.SubmitAll(t.Context(), "t", []wire.Job{large, large})
	if err != nil {
		t.Fatal(err)
	}
	r.expectQueued(1)
	r.work(budget.Limits{})
	for o, err := range r.WaitAll(t.Context(), tickets) {
		if err != nil || string(o.Value) != "7" || len(o.Meta) != len(large.Meta) {
			t.Fatalf("the outcome is not whole: %v", err)
		}
	}
}

func TestABadJobQueuesNothing(t *testing.T) {
	r := newRig(t, wire.Layout{})
	if _, err := r.SubmitAll(t.Context(), "t", []wire.Job{job("a", "1"), {ID: "b"}}); !errors.Is(err, client.ErrBadJob) {
		t.Fatalf("got %v", err)
	}
	r.expectQueued(0)
}

func TestAFullQueueRefusesAndLosesNothing(t *testing.T) {
	r := newRig(t, wire.Layout{MaxJobsBytes: 4000})
	jobs := numbered(100)
	tickets, err := r.SubmitAll(t.Context(), "t", jobs)
	if !errors.Is(err, client.ErrFull) || len(tickets) == 0 {
		t.Fatalf("%d tickets, %v", len(tickets), err)
	}
	r.expectQueued(uint64(len(tickets)))
	r.work(budget.Limits{})
	for errors.Is(err, client.ErrFull) {
		r.await(tickets...)
		tickets, err = r.SubmitAll(t.Context(), "t", jobs)
	}
	if got := r.await(tickets...); len(got) != 100 || len(r.model.Calls()) != 100 {
		t.Errorf("%d outcomes from %d calls: %v", len(got), len(r.model.Calls()), err)
	}
}

func TestSubmitAndWaitOutliveARestart(t *testing.T) {
	r := newRig(t, wire.Layout{})
	first := r.submit(plain, client.Queued, job("a", "1"))
	r.server.Stop()
	values := make(chan string)
	go func() {
		o, err := r.Wait(t.Context(), first[0])
		if err != nil {
			o = &wire.Outcome{}
		}
		values <- string(o.Value)
	}()
	go func() {
		_, err := r.Submit(t.Context(), "t", job("b", "2"))
		values <- fmt.Sprint(err)
	}()
	r.server.Restart()
	r.work(budget.Limits{})
	if got := []string{<-values, <-values}; !slices.Contains(got, "1") || !slices.Contains(got, "<nil>") {
		t.Errorf("got %q", got)
	}
}

func TestAReaderGoesOnWhereItStopped(t *testing.T) {
	r := newRig(t, wire.Layout{})
	r.work(budget.Limits{})
	for _, j := range []wire.Job{job("a", "1"), job("b", "no number"), job("c", "2"), job("d", "3")} {
		r.await(r.submit(plain, client.Queued, j)...)
	}
	var read []string
	failure := errors.New("the database is down")
	for _, failOn := range []string{"c", "d"} {
		err := r.Results(t.Context(), "ledger", "t", func(_ context.Context, o *wire.Outcome) error {
			if read = append(read, o.ID); o.ID == failOn {
				return failure
			}
			return nil
		})
		if !errors.Is(err, failure) {
			t.Fatal(err)
		}
	}
	if want := []string{"a", "c", "c", "d"}; !slices.Equal(read, want) {
		t.Errorf("read %q, want %q", read, want)
	}
	if err := r.Results(t.Context(), "ledger", "other", nil); err == nil {
		t.Error("one name reads two tasks")
	}
}

func BenchmarkSubmit(b *testing.B) {
	r := newRig(b, wire.Layout{})
	jobs := numbered(b.N)
	b.ResetTimer()
	r.submit(plain, client.Queued, jobs...)
}
