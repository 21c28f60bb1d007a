package examples_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/config"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/repairtest"
)

const triaged = `{"priority":"high","summary":"Charged twice"}`

// helpDesk has the stream that examples/streams reads, and a model that triages and routes.
func helpDesk(t *testing.T, retention jetstream.RetentionPolicy) (*rig, jetstream.Stream) {
	r := newRig(t, func(c repairtest.Call) repairtest.Turn {
		switch c.Input() {
		case triaged:
			return repairtest.Turn{Text: "billing"}
		case "I was charged twice.":
			return repairtest.Turn{Text: triaged}
		}
		return repairtest.Turn{Refusal: "this is not the input that the task's source names"}
	})
	support, err := natstest.JetStream(r.store).CreateStream(r.ctx, jetstream.StreamConfig{Name: "SUPPORT", Subjects: []string{"support.>"}, Retention: retention})
	check(t, err)
	return r, support
}

func (r *rig) workOnStreams() (stop func()) {
	r.t.Helper()
	cfg, err := config.Load("streams/emend.yaml")
	check(r.t, err)
	files, err := cfg.TaskFiles()
	check(r.t, err)
	stop, err = r.work(files...)
	check(r.t, err)
	return stop
}

func ticket(number int) string {
	return fmt.Sprintf(`{"ticket": {"number": %d, "text": "I was charged twice."}, "via": "mail"}`, number)
}

func (r *rig) wantRouted(ids ...string) {
	r.t.Helper()
	for _, id := range ids {
		if o := r.outcome("route", id); o.Status != repair.FirstTry || string(o.Value) != `"billing"` {
			r.t.Errorf("ticket %s: %s %s %s, want it routed to billing", id, o.Status, o.Value, o.Detail)
		}
	}
	r.settle("SUPPORT", "emend-triage")
	r.settle(r.store.Outcomes.Stream(), "emend-route")
}

func TestAnotherReaderOfTheSourceIsUndisturbed(t *testing.T) {
	for _, retention := range []jetstream.RetentionPolicy{jetstream.LimitsPolicy, jetstream.InterestPolicy} {
		t.Run(retention.String(), func(t *testing.T) {
			r, support := helpDesk(t, retention)
			archive, err := support.CreateConsumer(r.ctx, jetstream.ConsumerConfig{Durable: "archive"})
			check(t, err)
			r.workOnStreams()
			sent := []string{ticket(1), ticket(2), "closed"}
			for i, subject := range []string{"support.eu.opened", "support.us.opened", "support.eu.closed"} {
				r.publish(subject, sent[i])
			}
			r.wantRouted("1", "2")
			r.wantCalls(4)

			batch, err := archive.FetchNoWait(10)
			check(t, err)
			var got []string
			for msg := range batch.Messages() {
				got = append(got, string(msg.Data()))
			}
			if !slices.Equal(got, sent) {
				t.Errorf("the other reader got %q, want %q", got, sent)
			}
		})
	}
}

func TestARestartDoesNotPayAgain(t *testing.T) {
	r, _ := helpDesk(t, jetstream.LimitsPolicy)
	r.publish("support.eu.opened", ticket(1))
	stop := r.workOnStreams()
	r.wantRouted("1")
	stop()

	r.server.Restart()
	r.publish("support.eu.opened", ticket(1))
	r.publish("support.eu.opened", ticket(2))
	stop = r.workOnStreams()
	r.wantRouted("2")
	r.wantCalls(4)
	stop()

	// Without its consumers a worker reads both streams from their start.
	check(t, natstest.JetStream(r.store).DeleteConsumer(r.ctx, "SUPPORT", "emend-triage"))
	check(t, natstest.JetStream(r.store).DeleteConsumer(r.ctx, r.store.Outcomes.Stream(), "emend-route"))
	r.workOnStreams()
	r.wantRouted()
	r.wantCalls(4)
}

func TestALargeResultFeedsThrough(t *testing.T) {
	r, _ := helpDesk(t, jetstream.LimitsPolicy)
	r.workOnStreams()
	meta := wire.Text(strings.Repeat("a", 2*int(r.store.Conn().MaxPayload())))
	check(t, r.store.Queue.Enqueue(r.ctx, "triage", &wire.Job{ID: "large", Input: wire.Text("I was charged twice."), Meta: meta}))
	r.wantRouted("large")
	if first, err := r.store.Outcomes.Current(r.ctx, "triage", wire.Key("large")); err != nil || first.Object() == "" {
		t.Errorf("the first result is not in the object store: %v", err)
	}
}

func TestWithoutExpressionsTheBodyIsTheInput(t *testing.T) {
	r, _ := helpDesk(t, jetstream.LimitsPolicy)
	r.publish("support.eu.opened", "This is from before the task.")
	_, err := r.work(write(t, "task.yaml", "name: a\nsource: {stream: SUPPORT, start: new}\nschema: {}"))
	check(t, err)
	r.publish("support.eu.opened", "I was charged twice.")
	r.publish("support.eu.opened", "I was charged twice.")
	r.settle("SUPPORT", "emend-a")
	if results := r.stored(wire.Results, "a"); len(results) != 2 || results[0].ID == results[1].ID {
		t.Errorf("got %d results, want one for each new message", len(results))
	}
	r.wantCalls(2)
}

func TestEveryMessageThatMakesNoJobGoesToReview(t *testing.T) {
	r, _ := helpDesk(t, jetstream.LimitsPolicy)
	_, err := r.work(write(t, "task.yaml", "name: a\nsource: {stream: SUPPORT, id: subject, input: body.text}\nschema: {}"))
	check(t, err)
	// Equal bodies under other ids: first as bad jobs, then as results, then as conflicts.
	for _, body := range []string{`{}`, `{"text": "I was charged twice."}`, `{"text": "Something else."}`} {
		r.publish("support.1", body)
		r.publish("support.2", body)
		r.settle("SUPPORT", "emend-a")
	}
	var got []string
	for _, o := range r.stored(wire.Review, "a") {
		got = append(got, fmt.Sprint(o.ID, " ", o.Reason))
	}
	slices.Sort(got)
	if want := []string{"support.1 bad_job", "support.1 id_conflict", "support.2 bad_job", "support.2 id_conflict"}; !slices.Equal(got, want) {
		t.Errorf("the review queue has %q, want %q", got, want)
	}
	r.wantCalls(2)
}

func TestAWorkQueueIsRefusedAsASource(t *testing.T) {
	r, support := helpDesk(t, jetstream.WorkQueuePolicy)
	r.publish("support.eu.opened", ticket(1))
	if _, err := r.work("streams/triage.yaml"); !errors.Is(err, store.ErrUnfit) || !strings.Contains(err.Error(), "a work queue") {
		t.Errorf("got %v, want a refusal", err)
	}
	info, err := support.Info(r.ctx)
	if check(t, err); info.State.Msgs != 1 || info.State.Consumers != 0 {
		t.Errorf("the stream was touched: %+v", info.State)
	}
}

func TestSourcesThatCannotWorkAreRefused(t *testing.T) {
	const outcomes = "stream: EMEND_OUTCOMES, subject: "
	for name, tt := range map[string]struct{ a, b, want string }{
		"no such stream":       {"stream: SALES", "stream: SUPPORT", "does not exist"},
		"no such subject":      {"stream: SUPPORT, subject: sales.*.opened", "stream: SUPPORT", "holds only support.>"},
		"all outcomes":         {"stream: EMEND_OUTCOMES", "stream: SUPPORT", "a reads a"},
		"all results":          {outcomes + "emend.results.>", "stream: SUPPORT", "a reads a"},
		"its own fallbacks":    {outcomes + "emend.review.a.*", "stream: SUPPORT", "a reads a"},
		"each other's results": {outcomes + "emend.results.b.*", outcomes + "emend.*.a.*", "a reads b reads a"},
	} {
		t.Run(name, func(t *testing.T) {
			r, _ := helpDesk(t, jetstream.LimitsPolicy)
			const file = "name: %s\nsource: {%s}\nschema: {}"
			_, err := r.work(write(t, "a.yaml", fmt.Sprintf(file, "a", tt.a)), write(t, "b.yaml", fmt.Sprintf(file, "b", tt.b)))
			if !errors.Is(err, store.ErrUnfit) || !strings.Contains(err.Error(), tt.want) {
				t.Errorf("got %v, want a refusal that says %q", err, tt.want)
			}
		})
	}
}
