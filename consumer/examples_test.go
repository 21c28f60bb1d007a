package consumer_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/emend/emend/consumer"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/review"
)

const learningTask = `{name: count, labels: [card, fee], flag: {when: "input.contains('help')"}, learn: {scope: tenant}}`

func saysFee(call) turn { return turn{Text: "fee"} }

// teach has a job flagged, and approves it as "card".
func (r *rig) teach(id, input string, keys ...string) {
	r.Helper()
	r.send("count", job(id, "help: "+input, keys...))
	r.outcomeAt("count", wire.Key(id))
	desk := review.NewDesk(r.store, review.Config{})
	item, err := desk.Find(r.Context(), "count", id)
	r.must(err)
	_, err = desk.Approve(r.Context(), item, "tester", []byte(`"card"`), "")
	r.must(err)
}

// shown returns the examples of a new job.
func (r *rig) shown(input string, keys ...string) string {
	r.Helper()
	id := fmt.Sprint("probe ", time.Now().UnixNano())
	r.send("count", job(id, input, keys...))
	return strings.Join(r.outcomeAt("count", wire.Key(id)).Examples, " ")
}

func (r *rig) awaitShown(input, want string, keys ...string) {
	r.Helper()
	r.eventually(fmt.Sprintf("the examples %q", want), func() bool { return r.shown(input, keys...) == want })
}

func (r *rig) forget(id string) {
	r.Helper()
	_, err := r.store.Cleanup.Forget(r.Context(), "count", id)
	r.must(err)
}

func TestOnlyApprovalsTeachAndOnlyTheirOwnTenant(t *testing.T) {
	r := newRig(t, saysFee)
	first := r.start(consumer.Config{}, learningTask)
	const acme = `"meta":{"tenant":"acme"}`
	r.shown("my card was stolen", acme)
	r.send("count", job("open", "help: my card was stolen!", acme))
	r.teach("approved", "my card was stolen", acme)
	r.awaitShown("my card got stolen", "approved", acme)
	if got := r.shown("my card got stolen", `"meta":{"tenant":"other"}`) + r.shown("my card got stolen"); got != "" {
		t.Errorf("other tenants were shown %q", got)
	}

	first.stop()
	r.must(first.wait())
	next := r.start(consumer.Config{}, learningTask)
	if got := r.shown("my card got stolen", acme); got != "approved" {
		t.Errorf("a new worker's first job was shown %q", got)
	}
	r.must(next.SetTasks(next.env, r.parse(next, strings.Replace(learningTask, "card, ", "cards, ", 1))...))
	if got := r.shown("my card got stolen", acme); got != "" {
		t.Errorf("an approval that fails today's checks was shown: %q", got)
	}
}

func TestForgettingAndReplacingUnlearn(t *testing.T) {
	r := newRig(t, saysFee)
	r.start(consumer.Config{}, learningTask)
	r.teach("a", "my card was stolen")
	r.awaitShown("my card got stolen", "a")
	r.forget("a")
	r.awaitShown("my card got stolen", "")

	r.teach("a", "my card was stolen")
	r.awaitShown("my card got stolen", "a")
	approval, err := r.store.Outcomes.Current(r.Context(), "count", wire.Key("a"))
	r.must(err)
	o := r.outcomeAt("count", wire.Key("a"))
	o.Status, o.Decision = "first_try", nil
	draft, err := r.store.Outcomes.Draft(r.Context(), o, nil, false)
	r.must(err)
	r.must(r.store.Outcomes.Write(r.Context(), draft, approval.Seq))
	r.awaitShown("my card got stolen", "")
}

func TestAReopenedApprovalIsUnlearnt(t *testing.T) {
	r := newRig(t, saysFee)
	r.start(consumer.Config{}, learningTask)
	r.teach("a", "my card was stolen")
	r.awaitShown("my card got stolen", "a")
	approval, err := r.store.Outcomes.Current(r.Context(), "count", wire.Key("a"))
	r.must(err)
	_, err = review.NewDesk(r.store, review.Config{}).Reopen(r.Context(), approval, "tester", "")
	r.must(err)
	r.awaitShown("my card got stolen", "")
}

func TestAWorkerThatWasAwayCatchesUp(t *testing.T) {
	r := newRig(t, saysFee)
	w := r.start(consumer.Config{}, learningTask)
	r.teach("a", "my card was stolen")
	r.awaitShown("my card got stolen", "a")
	r.must(w.nc.ForceReconnect())
	r.forget("a")
	r.teach("b", "my card is stolen")
	r.awaitShown("my card got stolen", "b")
}

func TestAJobKeepsItsExamplesAcrossACrashButForTheForgotten(t *testing.T) {
	wait, open := gate(t)
	r := newRig(t, func(c call) turn {
		if document(c) == "my card got stolen" {
			return turn{Text: "fee", Wait: wait}
		}
		return saysFee(c)
	})
	first := r.start(quick, learningTask)
	r.teach("kept", "my card was stolen")
	r.teach("gone", "my card is secret")
	r.awaitShown("my card was", "kept gone")
	before := r.jobCalls()
	r.send("count", job("slow", "my card got stolen"))
	r.awaitCalls(before + 1)
	r.teach("later", "my card got stolen")
	r.eventually("one job in the queue", func() bool {
		queued, _ := r.store.Queue.Counts(r.Context())
		return queued["count"] == 1
	})
	first.kill()

	r.forget("gone")
	bucket, err := natstest.JetStream(r.store).KeyValue(r.Context(), "EMEND_CHECKPOINTS")
	r.must(err)
	keys, err := r.store.Checkpoints.Keys(r.Context(), "count."+wire.Key("slow")+".>")
	r.must(err)
	for key := range keys {
		entry, err := bucket.Get(r.Context(), key)
		r.must(err)
		if text := string(entry.Value()); strings.Contains(text, "secret") || !strings.Contains(text, "was stolen") {
			t.Errorf("after the forget, the checkpoint is %s", text)
		}
	}
	open()
	r.start(quick, learningTask)
	if got := r.outcomeAt("count", wire.Key("slow")).Examples; len(keys) != 1 || strings.Join(got, " ") != "kept" {
		t.Errorf("%d checkpoints, and the examples %q", len(keys), got)
	}
}

func TestAJobAtWorkGoesOnWhenItsExampleIsForgotten(t *testing.T) {
	wait, open := gate(t)
	r := newRig(t, func(c call) turn {
		if document(c) == "my card got stolen" && strings.Contains(c.Text(), "secret") {
			return turn{Text: "no idea", Wait: wait}
		}
		return saysFee(c)
	})
	r.start(consumer.Config{}, learningTask)
	r.teach("gone", "my card is secret")
	r.awaitShown("my card", "gone")
	before := r.jobCalls()
	r.send("count", job("slow", "my card got stolen"))
	r.awaitCalls(before + 1)
	r.forget("gone")
	r.awaitShown("my card", "")
	open()
	if o := r.outcomeAt("count", wire.Key("slow")); o.Attempts != 2 || o.Value == nil || o.Examples != nil {
		t.Errorf("%s after %d attempts, with the examples %q", o.Status, o.Attempts, o.Examples)
	}
	r.drained()
}
