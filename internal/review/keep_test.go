package review_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/review/reviewtest"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/repairtest"
	"github.com/emend/emend/repair/task"
)

const objectStream = "OBJ_EMEND_OBJECTS"

func parcelTask(name, keys string) string {
	return fmt.Sprintf(`{name: %s, schema: {type: object, required: [kg], properties: {kg: {type: number}}}, %s}`,
		name, keys)
}

type keepRig struct{ *reviewtest.Rig }

func startKeeping(t *testing.T, tasks ...string) keepRig {
	t.Parallel()
	return keepRig{reviewtest.Start(t, tasks...)}
}

// answer runs a job whose model gives that reply, and returns its outcome's record.
func (r keepRig) answer(task, id, document, reply string) *store.Record {
	r.Helper()
	r.Answer(document, repairtest.Turn{Text: reply})
	r.Must(r.Store.Queue.Enqueue(r.Context(), task, &wire.Job{ID: wire.ID(id), Input: wire.Text(document)}))
	r.Drain()
	return r.Record(task, id)
}

// copies counts a text in all that a stream has.
func (r keepRig) copies(name, text string) (n int) {
	r.Helper()
	stream, err := natstest.JetStream(r.Store).Stream(r.Context(), name)
	r.Must(err)
	state := stream.CachedInfo().State
	for seq := max(state.FirstSeq, 1); seq <= state.LastSeq; seq++ {
		if m, err := stream.GetMsg(r.Context(), seq); !errors.Is(err, jetstream.ErrMsgNotFound) {
			r.Must(err)
			n += bytes.Count(m.Data, []byte(text))
		}
	}
	return n
}

func (r keepRig) rerun(rerun review.Rerun) (review.RerunTally, []string) {
	r.Helper()
	var changes []string
	rerun.Changed = func(c review.Change) error {
		line := fmt.Sprint(c.ID, " ", c.Status)
		for _, f := range c.Fields {
			line += fmt.Sprintf(" %s:%s>%s", f.Path, f.Before, f.After)
		}
		changes = append(changes, line)
		return nil
	}
	tally, err := r.Desk.Rerun(r.Context(), rerun)
	r.Must(err)
	return tally, changes
}

const waybill = "Waybill 7731, one crate of brass fittings, weighed at the depot"

func TestWhatIsKeptGoesInItsTimeAndTheResultStays(t *testing.T) {
	r := startKeeping(t, parcelTask("brief", "keep: 2s"), parcelTask("long", "keep: 30d"), parcelTask("plain", ""))
	r.answer("long", "1", "lasting "+waybill, `{"kg":4}`)
	r.answer("plain", "1", "unkept "+waybill, `{"kg":4}`)
	brief := r.answer("brief", "1", "fleeting "+waybill+strings.Repeat(" ", 300<<10), `{"kg":4}`)
	if r.Outcome("brief", "1").Kept.Parts != 2 || r.copies(objectStream, "unkept") != 0 {
		t.Error("want the large job kept in two parts, and nothing of the task that has no keep")
	}
	if n := r.copies("EMEND_OUTCOMES", "Waybill"); n != 0 {
		t.Errorf("readers of results are sent %d documents", n)
	}
	natstest.Eventually(t, "the input to be deleted", func() bool { return r.copies(objectStream, "fleeting") == 0 })
	if n := r.copies(objectStream, "lasting"); n != 1 {
		t.Errorf("the job with time left is stored %d times, want 1", n)
	}
	_, err := r.Desk.Reopen(t.Context(), brief, "ana", "")
	if !errors.Is(err, store.ErrNotKept) || !strings.Contains(err.Error(), "ran out") {
		t.Errorf("reopening: %v", err)
	}
	if o := r.Outcome("brief", "1"); o.Status != repair.FirstTry {
		t.Errorf("the result is now %s", o.Status)
	}
}

func TestForgetAndDiscardDeleteWhatIsKept(t *testing.T) {
	r := startKeeping(t, parcelTask("parcel", "keep: 30d"))
	r.answer("parcel", "1", "first "+waybill, `{"kg":4}`)
	r.answer("parcel", "2", "second "+waybill, `{}`)
	r.answer("parcel", "3", "third "+waybill, `{"kg":4}`)
	r.rerun(review.Rerun{Task: "parcel"})
	r.Drain()
	_, err := r.Store.Cleanup.Forget(t.Context(), "parcel", "1")
	r.Must(err)
	_, err = r.Desk.Discard(t.Context(), r.Item("parcel", "2"), "ana", "")
	r.Must(err)
	if r.copies(objectStream, "first Waybill")+r.copies(objectStream, "second Waybill") != 0 {
		t.Error("an input is left")
	}
	if r.copies(objectStream, "third Waybill") == 0 {
		t.Error("another job's input is gone")
	}
}

func TestNoResultIsWrittenBeforeWhatIsKept(t *testing.T) {
	r := startKeeping(t, parcelTask("parcel", "keep: 30d"))
	limit := func(bytes int64) {
		js := natstest.JetStream(r.Store)
		stream, err := js.Stream(t.Context(), objectStream)
		r.Must(err)
		config := stream.CachedInfo().Config
		config.MaxBytes = bytes
		_, err = js.UpdateStream(t.Context(), config)
		r.Must(err)
	}
	limit(200)
	r.Answer(waybill, repairtest.Turn{Text: `{"kg":4}`})
	r.Must(r.Store.Queue.Enqueue(t.Context(), "parcel", &wire.Job{ID: "1", Input: wire.Text(waybill)}))
	natstest.Eventually(t, "the answer to wait in its checkpoint", func() bool {
		return r.copies("KV_EMEND_CHECKPOINTS", `"answer"`) > 0
	})
	r.Stop()
	if _, err := r.Store.Outcomes.Find(t.Context(), "parcel", "1"); !errors.Is(err, store.ErrNotFound) {
		t.Fatalf("a result was written with no room to keep its job: %v", err)
	}
	limit(-1)
	r.Work(parcelTask("parcel", "keep: 30d"))
	r.Drain()
	transcript, err := r.Desk.Transcript(t.Context(), r.Record("parcel", "1"))
	r.Must(err)
	if len(r.Fast.Calls()) != 1 || len(transcript.Calls) != 1 || *transcript.Calls[0].Reply != `{"kg":4}` {
		t.Errorf("after %d calls the next worker kept %+v", len(r.Fast.Calls()), transcript)
	}
}

func TestAResultIsReopenedOnceAndThenApproved(t *testing.T) {
	// The middle size fits a message, but not the state bucket's encoding of one.
	for _, size := range []int{0, 900 << 10, 3 << 20} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			r := startKeeping(t, parcelTask("parcel", "keep: 30d"))
			job := &wire.Job{ID: "1", Input: wire.Text(waybill), Meta: wire.Text(strings.Repeat("x", size))}
			r.Answer(waybill, repairtest.Turn{Text: "Here: {\"kg\": 4}"})
			r.Must(r.Store.Queue.Enqueue(t.Context(), "parcel", job))
			r.Drain()
			result := r.Record("parcel", "1")
			errs := make([]error, 4)
			var racing sync.WaitGroup
			for i := range errs {
				racing.Go(func() { _, errs[i] = r.Desk.Reopen(t.Context(), result, "ana", "too light") })
			}
			racing.Wait()
			if won := slices.DeleteFunc(errs, review.Overtaken); len(won) != 1 || won[0] != nil {
				t.Fatalf("besides those that were told they lost: %v", won)
			}
			it := r.Item("parcel", "1")
			if it.Source() != waybill || string(it.Candidate) != `{"kg":4}` || it.Value != nil ||
				it.History[0].Reply != `Here: {"kg": 4}` || !bytes.Equal(it.Meta, job.Meta) {
				t.Fatalf("the item has input %q, candidate %s and history %+v", it.Source(), it.Candidate, it.History)
			}
			natstest.Eventually(t, "no decision to wait", func() bool {
				_, err := r.Store.Outcomes.Deferred(t.Context(), "parcel", it.Key)
				return errors.Is(err, store.ErrNotFound)
			})
			_, err := r.Desk.Approve(t.Context(), it, "bo", []byte(`{"kg":40}`), "")
			r.Must(err)
			_, err = r.Desk.Transcript(t.Context(), r.Record("parcel", "1"))
			r.Must(err)
			if o := r.Outcome("parcel", "1"); o.Status != wire.StatusApproved || string(o.Value) != `{"kg":40}` {
				t.Errorf("the outcome is %s %s", o.Status, o.Value)
			}
		})
	}
}

func TestAReopenedApprovalIsNoLongerExported(t *testing.T) {
	r := startKeeping(t, parcelTask("parcel", ""))
	_, err := r.Desk.Approve(t.Context(), r.Fallback("parcel", "1", waybill, "{}"), "ana", []byte(`{"kg":4}`), "")
	r.Must(err)
	r.rerun(review.Rerun{Task: "parcel"}) // which publishes the approval a second time
	_, err = r.Desk.Reopen(t.Context(), r.Record("parcel", "1"), "bo", "")
	r.Must(err)
	r.Must(r.Desk.Export(t.Context(), "parcel", func(c review.Case) error { return fmt.Errorf("exported %s", c.Truth) }))
	if it := r.Item("parcel", "1"); string(it.Candidate) != `{"kg":4}` || it.Usage.Tokens() != 0 {
		t.Errorf("the item has %s, and counts %d tokens again", it.Candidate, it.Usage.Tokens())
	}
}

func TestRerunSaysWhatChangedAndLeavesDecisions(t *testing.T) {
	r := startKeeping(t, parcelTask("parcel", "keep: 30d, budget: {attempts: 1}"))
	for id, reply := range map[string]string{
		"same": `{"kg":1.0,"to":["a"]}`, "moved": `{"kg":1,"to":["a"],"by":null}`, "broken": `{"kg":1}`, "mended": `{}`,
		"approved": `{}`, "discarded": `{}`, "reopened": `{"kg":1}`,
	} {
		r.answer("parcel", id, id, reply)
		r.Answer(id, repairtest.Turn{Text: `{"to":["a"],"kg":1}`})
	}
	r.Answer("moved", repairtest.Turn{Text: `{"kg":2,"to":["a","b"]}`})
	r.Answer("broken", repairtest.Turn{Text: `{"kg":"1"x`})
	_, err1 := r.Desk.Approve(t.Context(), r.Item("parcel", "approved"), "ana", []byte(`{"kg":9}`), "")
	_, err2 := r.Desk.Discard(t.Context(), r.Item("parcel", "discarded"), "ana", "")
	_, err3 := r.Desk.Reopen(t.Context(), r.Record("parcel", "reopened"), "ana", "")
	r.Must(errors.Join(err1, err2, err3))

	tally, changes := r.rerun(review.Rerun{Task: "parcel", Model: "strong"})
	slices.Sort(changes)
	want := []string{
		`broken fallback :{"kg":1}>`,
		`mended first_try /kg:>1 /to:>["a"]`,
		`moved first_try /by:null> /kg:1>2 /to/1:>"b"`,
	}
	if !slices.Equal(changes, want) {
		t.Errorf("the changes are %q, want %q", changes, want)
	}
	if want := (review.RerunTally{Jobs: 5, Same: 1, Changed: 3, Decided: 3, InReview: 1}); tally != want {
		t.Errorf("the tally is %+v, want %+v", tally, want)
	}
	if string(r.Outcome("parcel", "approved").Value) != `{"kg":9}` || r.Item("parcel", "reopened") == nil {
		t.Error("a decision did not stand")
	}

	r.rerun(review.Rerun{Task: "parcel"})
	if fast, strong := len(r.Fast.Calls()), len(r.Strong.Calls()); fast != 7+4 || strong != 4 {
		t.Errorf("%d calls to the task's model and %d to the one that was named once, want 11 and 4", fast, strong)
	}
}

func TestATranscriptIsWhatWasSentWhateverTheTaskIsNow(t *testing.T) {
	r := startKeeping(t, parcelTask("parcel", "instructions: Weigh it., feedback: history"))
	item := r.answer("parcel", "1", waybill, `{"kg":"heavy"}`)
	sent := r.Fast.Calls()
	result := r.answer("parcel", "2", "light", `{"kg":1}`)
	r.Stop()
	r.Work(parcelTask("parcel", "instructions: Guess."))

	transcript, err := r.Desk.Transcript(t.Context(), item)
	r.Must(err)
	if len(sent) < 2 || len(transcript.Calls) != len(sent) || transcript.Notes != nil {
		t.Fatalf("%d calls were made, and the transcript is %+v", len(sent), transcript)
	}
	same := func(a review.Message, b repair.Message) bool { return a.Role == b.Role && a.Content == b.Text }
	for i, call := range transcript.Calls {
		if !slices.EqualFunc(call.Messages, sent[i].Messages, same) || *call.Reply != `{"kg":"heavy"}` {
			t.Errorf("call %d is %+v, and was sent as %+v", i+1, call, sent[i].Messages)
		}
	}
	if n := r.copies("EMEND_OUTCOMES", waybill); n != 1 {
		t.Errorf("the document is stored %d times", n)
	}
	if _, err := r.Desk.Transcript(t.Context(), result); !errors.Is(err, store.ErrNotKept) {
		t.Errorf("the transcript of a result that is not kept: %v", err)
	}
}

func TestRerunTellsOfAJobThatTakesAnothersApproval(t *testing.T) {
	r := startKeeping(t)
	r.Stop()
	r.Amend = func(t *task.Task) { t.Definition.Reuse = nil }
	r.Work(parcelTask("parcel", "keep: 30d"))
	r.answer("parcel", "a", "one input", `{"kg":1}`)
	_, err := r.Desk.Reopen(t.Context(), r.answer("parcel", "b", "one input", `{"kg":1}`), "ana", "")
	r.Must(err)
	_, err = r.Desk.Approve(t.Context(), r.Item("parcel", "b"), "ana", []byte(`{"kg":9}`), "")
	r.Must(err)

	tally, changes := r.rerun(review.Rerun{Task: "parcel"})
	if !slices.Equal(changes, []string{"a approved /kg:1>9"}) || tally.Decided != 1 {
		t.Errorf("the changes are %q, and the tally %+v", changes, tally)
	}
}
