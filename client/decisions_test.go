package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/task"
)

// changingRig has a worker whose task "t" can be edited, and a reviewer.
type changingRig struct {
	*rig
	worker *consumer.Worker
	env    task.Env
	desk   *review.Desk
	stop   func()
}

const (
	flagged  = "schema: {type: integer}, flag: {when: 'true'}"
	anyCount = "schema: {type: integer}"
	upToFive = "schema: {type: integer, maximum: 5}"
)

var again = client.Options{Again: true}

func newChangingRig(t *testing.T, keys string) *changingRig {
	t.Parallel()
	r := &changingRig{rig: newRig(t, wire.Layout{}), worker: consumer.New(consumer.Config{})}
	r.env = review.Env(r.store)
	r.env.Model = func(string) (repair.Model, error) { return r.model, nil }
	r.desk = review.NewDesk(r.store, review.Config{})
	r.edit(keys)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	nc := r.server.Connect()
	go func() {
		defer close(ended)
		_ = r.worker.Run(ctx, nc)
	}()
	r.stop = func() { cancel(); <-ended }
	t.Cleanup(r.stop)
	<-r.worker.Ready()
	return r
}

func (r *changingRig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *changingRig) edit(keys string, inGo ...repair.Check) {
	r.t.Helper()
	t, err := task.Parse("t", []byte("{name: t, budget: {attempts: 1}, "+keys+"}"), r.env)
	r.must(err)
	t.Checks = append(t.Checks, inGo...)
	r.must(r.worker.SetTasks(r.env, t))
}

func (r *changingRig) item(id string) *review.Item {
	r.t.Helper()
	it, err := r.desk.Find(r.t.Context(), "t", id)
	r.must(err)
	return it
}

// corrected is a job that the model answers with 1, and a reviewer with 9.
func (r *changingRig) corrected(reason string) wire.Job {
	r.t.Helper()
	j := job("a", "1")
	r.await(r.submit(client.Options{}, client.Queued, j)...)
	_, err := r.desk.Approve(r.t.Context(), r.item("a"), "desk-1", json.RawMessage("9"), reason)
	r.must(err)
	return j
}

// want submits a job, and compares its standing, its outcome and the calls so far.
func (r *changingRig) want(j wire.Job, o client.Options, standing client.Standing, want string) *wire.Outcome {
	r.t.Helper()
	out, err := r.Wait(r.t.Context(), r.submit(o, standing, j)[0])
	r.must(err)
	r.compare(out, want)
	return out
}

func (r *changingRig) compare(o *wire.Outcome, want string) {
	r.t.Helper()
	got := fmt.Sprintf("%s %s %s%s after %d", o.Status, o.Reason, o.Value, o.Candidate, len(r.model.Calls()))
	if got = strings.Join(strings.Fields(got), " "); got != want {
		r.t.Fatalf("got %q (%v), want %q", got, o.Problems, want)
	}
}

func TestAnApprovalStandsUntilTheUserAsksToReplaceIt(t *testing.T) {
	r := newChangingRig(t, flagged)
	j := r.corrected("")
	r.want(j, again, client.Rechecked, "approved 9 after 1")
	r.edit(anyCount)
	o := r.want(j, again, client.Rechecked, "approved 9 after 1")
	if o.Decision.By != "desk-1" || o.CurrentVersion != "" || o.Usage.Tokens() != 0 || o.Job == nil {
		t.Errorf("the approval is now %+v", o)
	}
	r.want(j, client.Options{ReplaceDecisions: true}, client.Answered, "approved 9 after 1")
	r.want(j, client.Options{Again: true, ReplaceDecisions: true}, client.Redone, "first_try 1 after 2")
}

func TestADiscardStands(t *testing.T) {
	r := newChangingRig(t, flagged)
	j := job("a", "1")
	r.want(j, client.Options{}, client.Queued, "fallback flagged 1 after 1")
	_, err := r.desk.Discard(t.Context(), r.item("a"), "desk-1", "")
	r.must(err)
	r.edit(anyCount)
	r.want(j, again, client.Answered, "discarded after 1")
	r.compare(r.sendAfter(nil), "discarded after 1")
	r.want(j, client.Options{Again: true, ReplaceDecisions: true}, client.Redone, "first_try 1 after 2")
}

// sendAfter publishes the job "a" as any producer would, to replace its outcome, and returns the next one.
func (r *changingRig) sendAfter(header nats.Header) *wire.Outcome {
	r.t.Helper()
	ctx := r.t.Context()
	before, err := r.store.Outcomes.Find(ctx, "t", "a")
	r.must(err)
	data := fmt.Appendf(nil, `{"id":"a","input":"1","after":%d}`, before.Seq)
	_, err = natstest.JetStream(r.store).PublishMsg(ctx, &nats.Msg{Subject: "emend.jobs.t", Header: header, Data: data})
	r.must(err)
	natstest.Eventually(r.t, "a new outcome", func() bool {
		now, err := r.store.Outcomes.Find(ctx, "t", "a")
		return err == nil && now.Seq > before.Seq
	})
	o, err := r.Get(ctx, "t", "a")
	r.must(err)
	return o
}

func TestTheWorkerKeepsADecisionWhateverTheProducer(t *testing.T) {
	r := newChangingRig(t, flagged)
	r.corrected("")
	r.edit(anyCount)
	r.compare(r.sendAfter(nil), "approved 9 after 1")
	r.compare(r.sendAfter(nats.Header{wire.HeaderReplaceDecisions: {"true"}}), "first_try 1 after 2")
}

func TestADecisionThatNoLongerFitsGoesBackToReview(t *testing.T) {
	r := newChangingRig(t, flagged)
	j := r.corrected("")
	r.edit(upToFive)
	r.want(j, client.Options{}, client.Rechecked, "fallback outdated 9 after 1")
	r.want(j, again, client.Rechecked, "fallback outdated 9 after 1")
	r.edit(anyCount)
	r.want(j, again, client.Rechecked, "approved 9 after 1")
	r.edit(upToFive)
	r.want(j, again, client.Rechecked, "fallback outdated 9 after 1")
	if n, err := r.store.Outcomes.Count(t.Context(), "emend.review.t.*"); n > 2 || err != nil {
		t.Errorf("%d items are stored: %v", n, err) // the one before may not be deleted yet
	}

	it := r.item("a")
	_, err := r.desk.Retry(t.Context(), it, "desk-1", review.Changes{})
	r.must(err)
	natstest.Eventually(t, "the retry's result", func() bool {
		o, err := r.Get(t.Context(), "t", "a")
		return err == nil && o.Status == repair.FirstTry
	})
}

func TestWhatWasOverruledStaysOverruled(t *testing.T) {
	const rules = flagged + ", grounded: [''], rules: [{assert: 'output < 5'}"
	r := newChangingRig(t, rules+"]")
	j := r.corrected("the document is wrong")
	r.edit(rules + "], instructions: Count.")
	r.want(j, client.Options{}, client.Answered, "approved 9 after 1")
	r.want(j, again, client.Rechecked, "approved 9 after 1")
	r.edit(rules + ", {assert: 'output != 9'}]")
	if o := r.want(j, again, client.Rechecked, "fallback outdated 9 after 1"); len(o.Problems) != 1 {
		t.Errorf("problems: %v", o.Problems)
	}
}

func TestACheckThatFailsNeverCostsADecision(t *testing.T) {
	r := newChangingRig(t, flagged)
	j := r.corrected("")
	down := 2
	r.edit(anyCount, repair.CheckFunc(func(context.Context, *repair.Subject) ([]repair.Problem, error) {
		if down--; down >= 0 {
			return nil, errors.New("down")
		}
		return nil, nil
	}))
	r.want(j, again, client.Rechecked, "approved 9 after 1")
	r.edit(anyCount, repair.CheckFunc(func(context.Context, *repair.Subject) ([]repair.Problem, error) { panic("broken") }))
	r.want(j, again, client.Rechecked, "fallback outdated 9 after 1")
}

func TestADecisionIsForItsOwnInput(t *testing.T) {
	r := newChangingRig(t, flagged)
	r.corrected("")
	r.edit(anyCount)
	r.want(job("a", "2"), client.Options{Replace: true}, client.Redone, "first_try 2 after 2")
}

// A worker of the first release refuses unknown keys, ignores headers, and would let a model replace what `after` names.
func TestARecheckIsOnlyARepeatToAnOlderWorker(t *testing.T) {
	r := newChangingRig(t, flagged)
	j := r.corrected("")
	r.stop()
	ticket := r.submit(again, client.Rechecked, j)[0]
	jobs, err := natstest.JetStream(r.store).Consumer(t.Context(), r.store.Queue.Stream(), "t")
	r.must(err)
	msg, err := jobs.Next(jetstream.FetchMaxWait(time.Minute))
	r.must(err)
	if got := string(msg.Data()); got != `{"id":"a","input":"1"}` {
		t.Errorf("the message is %s", got)
	}
	r.must(msg.DoubleAck(t.Context()))
	o, err := r.Wait(t.Context(), ticket)
	r.must(err)
	r.compare(o, "approved 9 after 1")
}

func TestAResultThatFailsTodayIsNeverGivenAsValid(t *testing.T) {
	r := newChangingRig(t, anyCount)
	small, large := job("small", "2"), job("large", "7")
	tickets := r.submit(client.Options{}, client.Queued, small, large)
	r.expect(tickets, "2", "7")
	r.edit(upToFive)

	r.expect(tickets, "2", "outdated")
	o, err := r.Get(t.Context(), "t", "large")
	r.must(err)
	r.compare(o, "fallback outdated 7 after 2")
	problems := map[string]int{}
	err = r.Results(t.Context(), "reader", "t", func(_ context.Context, o *wire.Outcome) error {
		problems[o.ID] = len(o.Problems)
		if len(problems) == 2 {
			return store.ErrStop
		}
		return nil
	})
	if !errors.Is(err, store.ErrStop) || problems["small"] != 0 || problems["large"] != 1 {
		t.Errorf("a reader sees the problems %v: %v", problems, err)
	}

	if o := r.want(small, client.Options{}, client.Answered, "first_try 2 after 2"); o.CurrentVersion == "" {
		t.Error("nothing says that the result is from another version")
	}
	r.want(large, client.Options{}, client.Redone, "fallback attempts 7 after 3")
	r.edit(anyCount + `, rules: [{assert: 'input != "2"'}]`)
	r.want(small, client.Options{}, client.Redone, "fallback attempts 2 after 4")
}

func TestAWorkerRunsTheChecksThatAProducerCannot(t *testing.T) {
	r := newChangingRig(t, anyCount)
	small, large := job("small", "2"), job("large", "7")
	r.await(r.submit(client.Options{}, client.Queued, small, large)...)
	r.edit(upToFive, repair.CheckFunc(func(context.Context, *repair.Subject) ([]repair.Problem, error) { return nil, nil }))
	r.want(small, client.Options{}, client.Rechecked, "first_try 2 after 2")
	r.want(small, client.Options{}, client.Answered, "first_try 2 after 2")
	r.want(large, client.Options{}, client.Rechecked, "fallback attempts 7 after 3")
}
