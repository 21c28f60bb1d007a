package consumer_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/emend/emend/client"
	"github.com/emend/emend/consumer"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/repairtest"
)

func newReuseRig(t *testing.T, answer func(call) turn) *rig {
	r := newRig(t, answer)
	r.reuses = true
	return r
}

// countsCalls gives each call another value, so that a value tells which call it is from.
func countsCalls(c call) turn { return turn{Text: fmt.Sprintf(`{"n":%d}`, c.N)} }

// ask sends a job of the task "count", and compares its outcome and the id of the job that this is a copy of.
func (r *rig) ask(id, input, want, original string, keys ...string) *wire.Outcome {
	r.Helper()
	r.send("count", job(id, input, keys...))
	o := r.expect(id, want)
	r.expectCopy(o, original)
	r.answered()
	return o
}

// answered waits until no job is left. It is quicker than [rig.drained], which also waits for markers to expire.
func (r *rig) answered() {
	r.Helper()
	r.eventually("an empty queue", func() bool {
		queued, err := r.store.Queue.Counts(r.Context())
		return err == nil && len(queued) == 0
	})
}

func (r *rig) expectCopy(o *wire.Outcome, original string) {
	r.Helper()
	want := ""
	if original != "" {
		want = wire.Key(original)
	}
	if o.Reused != want || (o.Usage.Tokens() == 0) != (original != "") {
		r.Fatalf("job %s has reused %q for %d tokens; want a copy of %q", o.ID, o.Reused, o.Usage.Tokens(), original)
	}
}

func (r *rig) desk() *review.Desk { return review.NewDesk(r.store, review.Config{}) }

func (r *rig) item(id string) *review.Item {
	r.Helper()
	item, err := r.desk().Find(r.Context(), "count", id)
	r.must(err)
	return item
}

func (r *rig) approve(id, value string) {
	r.Helper()
	_, err := r.desk().Approve(r.Context(), r.item(id), "tester", []byte(value), "")
	r.must(err)
}

func (r *rig) reopen(id string) {
	r.Helper()
	result, err := r.store.Outcomes.Find(r.Context(), "count", id)
	r.must(err)
	_, err = r.desk().Reopen(r.Context(), result, "tester", "")
	r.must(err)
}

// submit sends one input under each id in one batch, and returns the outcomes.
func (r *rig) submit(o client.Options, input string, ids ...string) (outcomes []*wire.Outcome) {
	r.Helper()
	c, err := client.New(r.Context(), r.store.Conn(), wire.Layout{})
	r.must(err)
	var jobs []wire.Job
	for _, id := range ids {
		jobs = append(jobs, wire.Job{ID: wire.ID(id), Input: wire.Text(input)})
	}
	tickets, err := c.Batch("count", o).Submit(r.Context(), jobs)
	r.must(err)
	for o, err := range c.WaitAll(r.Context(), tickets) {
		r.must(err)
		outcomes = append(outcomes, o)
	}
	r.answered()
	return outcomes
}

func (r *rig) expectValues(outcomes []*wire.Outcome, want string) {
	r.Helper()
	for _, o := range outcomes {
		if string(o.Value) != want {
			r.Errorf("job %s has %s, want %s", o.ID, o.Value, want)
		}
	}
}

func TestACopyHasItsOwnNamesAndOutlivesItsWorker(t *testing.T) {
	r := newReuseRig(t, countsCalls)
	w := r.start(quick)
	first := r.ask("a", "sheep", `first_try 1 {"n":1}`, "", `"meta":{"of":"a"}`)
	w.kill()
	r.start(quick)
	o := r.ask("b", "sheep", `first_try 0 {"n":1}`, "a", `"meta":{"of":"b"}`, `"budget":{"attempts":1}`)
	if o.ID != "b" || string(o.Meta) != `{"of":"b"}` || o.Original.Usage.Tokens() != first.Usage.Tokens() {
		t.Errorf("got %+v", o)
	}
	r.ask("c", "sheep ", `first_try 1 {"n":2}`, "")
	r.send("count", job("d", "sheep", `"budget":{"attempts":1000000}`))
	r.answered()
	if _, err := r.store.Outcomes.Find(t.Context(), "count", "d"); err == nil {
		t.Error("a bad job was given an answer")
	}
}

func TestLargeJobsAndResultsAreReused(t *testing.T) {
	large := fmt.Sprintf(`{"n":1,"text":%q}`, strings.Repeat("x", 1<<20))
	r := newReuseRig(t, func(call) turn { return turn{Text: large, Input: 10, Output: 10} })
	r.start(quick)
	c, err := client.New(t.Context(), r.store.Conn(), wire.Layout{})
	r.must(err)
	for id := range strings.SplitSeq("a b", " ") {
		meta := wire.Text(strings.Repeat(id, 1<<20))
		ticket, err := c.Submit(t.Context(), "count", wire.Job{ID: wire.ID(id), Input: wire.Text("sheep"), Meta: meta})
		r.must(err)
		o, err := c.Wait(t.Context(), ticket)
		r.must(err)
		if string(o.Value) != large || string(o.Meta) != string(meta) {
			t.Errorf("job %s is %s, with %d bytes of value", id, o.Status, len(o.Value))
		}
	}
	r.expectCalls(1)
}

func TestOnlyEqualFilesAreReused(t *testing.T) {
	r := newReuseRig(t, func(call) turn { return turn{Text: `{"n":2}`} })
	r.start(quick, with(countTask, "grounded: [/n]"))
	file := func(text string) string {
		return fmt.Sprintf(`"files":[{"name":"a.txt","data":%q}]`, base64.StdEncoding.EncodeToString([]byte(text)))
	}
	r.ask("a", "", `first_try 1 {"n":2}`, "", file("2 sheep"))
	r.ask("b", "", `first_try 1 {"n":2}`, "", file("2 goats"))
	if o := r.ask("c", "", `first_try 0 {"n":2}`, "a", file("2 sheep")); len(o.Evidence) != 1 || o.Evidence[0].File != "a.txt" {
		t.Errorf("the copy's evidence is %+v", o.Evidence)
	}
}

func TestOnlyTheSameQuestionIsReused(t *testing.T) {
	r := newReuseRig(t, countsCalls)
	r.addModel("other", func(call) turn { return turn{Text: `{"n":77}`} })
	scoped := with(countTask, "learn: {scope: tenant}")
	w := r.start(quick, scoped)
	const acme = `"meta":{"tenant":"acme"}`
	r.ask("a", "sheep", `first_try 1 {"n":1}`, "", acme)
	r.ask("same scope", "sheep", `first_try 0 {"n":1}`, "a", `"meta":{"tenant":"acme","row":2}`)
	r.ask("other scope", "sheep", `first_try 1 {"n":2}`, "", `"meta":{"tenant":"globex"}`)
	r.ask("no scope", "sheep", `first_try 1 {"n":3}`, "")
	r.ask("own model", "sheep", `first_try 1 {"n":77}`, "", acme, `"model":"other"`)
	r.ask("own model too", "sheep", `first_try 0 {"n":77}`, "own model", acme, `"model":"other"`)

	use := func(file string) { r.must(w.SetTasks(w.env, r.parse(w, file)...)) }
	use(with(scoped, "instructions: Count."))
	r.ask("other version", "sheep", `first_try 1 {"n":4}`, "", acme)
	use(with(scoped, "reuse: false"))
	r.ask("turned off", "sheep", `first_try 1 {"n":5}`, "", acme)
	use(with(scoped, "keep: 1h"))
	r.ask("first version again", "sheep", `first_try 0 {"n":1}`, "a", acme)
	w.env.Settings = func(string) string { return "another endpoint" }
	use(scoped)
	r.ask("other settings", "sheep", `first_try 1 {"n":6}`, "", acme)

	for i, tt := range []struct{ id, schema, want, original string }{
		{"a", `{"type":"object"}`, `first_try 1 {"n":7}`, ""},
		{"b", `{"type":"object"}`, `first_try 0 {"n":7}`, "a"},
		{"c", `{"required":["n"],"type":"object"}`, `first_try 1 {"n":8}`, ""},
	} {
		r.send("inline", job(tt.id, "sheep", `"task":{"schema":`+tt.schema+`}`, fmt.Sprintf(`"meta":%d`, i)))
		r.expectCopy(r.expectOf("inline", wire.Key(tt.id), tt.want), tt.original)
	}
}

func TestEqualJobsInFlightMakeOneCall(t *testing.T) {
	const jobs, distinct = 200, 23
	answers, open := gate(t)
	r := newReuseRig(t, func(c call) turn { return turn{Text: document(c), Wait: answers} })
	for range 2 {
		r.start(consumer.Config{Concurrency: distinct + 1})
	}
	random := rand.New(rand.NewPCG(1, 2))
	inputs := make([]string, jobs)
	for i := range inputs {
		inputs[i] = fmt.Sprintf(`{"n":%d}`, random.IntN(distinct))
		r.send("count", job(fmt.Sprint(i), inputs[i]))
	}
	r.awaitCalls(1)
	open()
	for i, input := range inputs {
		if o := r.outcomeAt("count", wire.Key(fmt.Sprint(i))); string(o.Value) != input {
			t.Fatalf("job %d has %s, want %s", i, o.Value, input)
		}
	}
	if n := r.drained(); n != jobs {
		t.Errorf("%d outcomes", n)
	}
	r.expectCalls(distinct)
}

func TestJobsThatWaitForAnEqualOneHoldNoOtherUp(t *testing.T) {
	slow, open := gate(t)
	r := newReuseRig(t, func(c call) turn {
		if document(c) == "slow" {
			return turn{Text: `{"n":1}`, Wait: slow}
		}
		return turn{Text: `{"n":2}`}
	})
	r.start(consumer.Config{Concurrency: 2})
	for i := range 24 { // more than may wait in place
		r.send("count", job(fmt.Sprint(i), "slow"))
	}
	r.send("count", job("other", "fast"))
	r.expect("other", `first_try 1 {"n":2}`)
	open()
	r.answered()
	r.expectCalls(2)
}

// newRigWithAStuckOriginal has the job "a" in a call that never ends. Later calls are counted.
func newRigWithAStuckOriginal(t *testing.T) (*rig, *worker) {
	never, _ := gate(t)
	r := newReuseRig(t, func(c call) turn {
		if c.N == 1 {
			return turn{Wait: never}
		}
		return countsCalls(c)
	})
	w := r.start(quick)
	r.send("count", job("a", "sheep"))
	r.awaitCalls(1)
	return r, w
}

func TestAJobWithADeadlineDoesNotWaitItAway(t *testing.T) {
	r, _ := newRigWithAStuckOriginal(t)
	// A job that waits its time away fails with any deadline. One on a busy machine only needs a later one.
	for _, allowed := range []time.Duration{2 * time.Second, 8 * time.Second, 24 * time.Second} {
		id := allowed.String()
		deadline := time.Now().Add(allowed).Format(time.RFC3339Nano)
		r.send("count", job(id, "sheep", fmt.Sprintf(`"deadline":%q`, deadline)))
		if r.outcomeAt("count", wire.Key(id)).Status == repair.FirstTry {
			return
		}
	}
	t.Error("no job was answered before its deadline")
}

func TestCopiesWaitThroughTheOriginalsCrash(t *testing.T) {
	r, w := newRigWithAStuckOriginal(t)
	w.kill()
	r.start(quick)
	r.send("count", job("b", "sheep"))
	r.expectCopy(r.expect("b", `first_try 0 {"n":2}`), "a")
	r.answered()
	r.expectCalls(2)
}

func TestNobodyWaitsForACancelledOriginal(t *testing.T) {
	r, w := newRigWithAStuckOriginal(t)
	w.kill()
	_, err := r.store.Cleanup.Cancel(t.Context(), "count")
	r.must(err)
	r.start(quick)
	r.ask("b", "sheep", `first_try 1 {"n":2}`, "")
	r.ask("c", "sheep", `first_try 0 {"n":2}`, "b")
}

const oneAttempt = `"budget":{"attempts":1}`

// failsAtFirst gives n replies that are not valid, and then counts calls.
func failsAtFirst(n int) func(call) turn {
	return func(c call) turn {
		if c.N <= n {
			return turn{Text: `{"n":-1}`}
		}
		return countsCalls(c)
	}
}

func TestAFallbackIsNotReusedAndItsCorrectionIs(t *testing.T) {
	r := newReuseRig(t, failsAtFirst(3))
	r.start(quick, with(countTask, "fallback: {value: {n: 0}}"))
	for _, id := range []string{"a", "b", "c"} {
		r.ask(id, "sheep", `fallback 1 attempts{"n":0}`, "", oneAttempt)
	}
	r.ask("d", "sheep", `first_try 1 {"n":4}`, "")
	r.ask("e", "sheep", `first_try 0 {"n":4}`, "d")

	r.approve("b", `{"n":50}`)
	_, err := r.desk().Discard(t.Context(), r.item("a"), "tester", "the same as b")
	r.must(err)
	if o := r.ask("f", "sheep", `approved 0 {"n":50}`, "b"); o.Decision.By != "tester" || o.Job != nil {
		t.Errorf("got %+v", o)
	}

	_, err = r.desk().Retry(t.Context(), r.item("c"), "tester", review.Changes{})
	r.must(err)
	r.answered()
	r.expectCopy(r.expect("c", `first_try 1 {"n":5}`), "")
	r.ask("g", "sheep", `approved 0 {"n":50}`, "b")

	var cases []string
	r.must(r.desk().Export(t.Context(), "count", func(c review.Case) error {
		cases = append(cases, c.ID)
		return nil
	}))
	if got := strings.Join(cases, " "); got != "b" {
		t.Errorf("the labelled cases are %q", got)
	}
}

func TestAValueInDoubtOrGoneIsNotReused(t *testing.T) {
	r := newReuseRig(t, countsCalls)
	r.start(quick, with(countTask, "keep: 1h"))
	r.ask("a", "sheep", `first_try 1 {"n":1}`, "")
	r.ask("b", "sheep", `first_try 0 {"n":1}`, "a")
	r.reopen("b")
	r.ask("c", "sheep", `first_try 1 {"n":2}`, "")
	r.approve("b", `{"n":50}`)
	r.ask("d", "sheep", `approved 0 {"n":50}`, "b")

	r.reopen("b")
	_, err := r.desk().Discard(t.Context(), r.item("b"), "tester", "")
	r.must(err)
	r.ask("e", "sheep", `first_try 1 {"n":3}`, "")

	r.ask("f", "goats", `first_try 1 {"n":4}`, "")
	r.ask("g", "goats", `first_try 0 {"n":4}`, "f")
	r.forget("f")
	if n := r.entries("*.*." + wire.Key("f")); n > 0 {
		t.Errorf("%d entries name the job that was forgotten", n)
	}
	r.ask("h", "goats", `first_try 1 {"n":5}`, "")
}

func TestACopyOfAnApprovalStandsOnlyAsLongAsThatDoes(t *testing.T) {
	r := newReuseRig(t, countsCalls)
	r.start(quick, with(countTask, "keep: 1h"))
	again := func(ids ...string) []*wire.Outcome { return r.submit(client.Options{Again: true}, "sheep", ids...) }
	r.ask("a", "sheep", `first_try 1 {"n":1}`, "")
	r.reopen("a")
	r.approve("a", `{"n":50}`)
	r.ask("b", "sheep", `approved 0 {"n":50}`, "a")
	r.expectValues(again("a", "b"), `{"n":50}`)

	r.reopen("a")
	r.approve("a", `{"n":51}`)
	r.expectValues(again("b"), `{"n":51}`)
	r.expectCalls(1)

	r.reopen("a")
	r.expectValues(again("b"), `{"n":2}`)
}

func TestAnUrgentJobDoesNotWaitForAnEqualOneInABatch(t *testing.T) {
	wait, finish := gate(t)
	r := newBatchRig(t, countsCalls, batchPlan{Wait: wait})
	r.reuses = true
	r.start(consumer.Config{})
	r.send("count", job("slow", "sheep"))
	r.awaitRunning()

	soon := `"deadline":"` + time.Now().Add(time.Hour).UTC().Format(time.RFC3339) + `"`
	r.send("count", job("urgent", "sheep", soon))
	r.expectCopy(r.expect("urgent", `first_try 1 {"n":1}`), "")
	r.eventually("the urgent job to be the original", func() bool { return r.entries("*.*."+wire.Key("urgent")) > 0 })
	r.send("count", job("later", "sheep"))
	r.expectCopy(r.expect("later", `first_try 0 {"n":1}`), "urgent")

	finish()
	r.expect("slow", `first_try 1 {"n":2}`)
	r.cleanedUp()
}

// entries counts those of the index of originals that match <task>.<reuse key>.<key>.
func (r *rig) entries(filter string) int {
	stream, err := natstest.JetStream(r.store).Stream(r.Context(), "OBJ_EMEND_OBJECTS")
	r.must(err)
	info, err := stream.Info(r.Context(), jetstream.WithSubjectFilter("$O.EMEND_OBJECTS.C.original."+filter+".*"))
	r.must(err)
	return len(info.State.Subjects)
}

func TestAnExpiredResultIsNotReused(t *testing.T) {
	r := newReuseRig(t, countsCalls)
	cfg := consumer.Config{}
	r.must(cfg.Layout.ResultTTL.UnmarshalText([]byte("1s")))
	r.start(cfg)
	for n := 1; n <= 2; n++ {
		r.send("count", job(fmt.Sprint(n), "sheep"))
		r.awaitCalls(n)
		r.eventually("the result to expire", func() bool { return r.drained() == 0 })
	}
}

func TestJobsThatAreDoneAnewShareOneNewAnswer(t *testing.T) {
	r := newReuseRig(t, countsCalls)
	r.start(quick, with(countTask, "keep: 1h"))
	r.expectValues(r.submit(client.Options{}, "sheep", "a", "b", "c"), `{"n":1}`)
	r.expectValues(r.submit(client.Options{Again: true}, "sheep", "b", "a", "c", "d"), `{"n":2}`)
	r.expectValues(r.submit(client.Options{Again: true}, "sheep", "new"), `{"n":3}`)

	tally, err := r.desk().Rerun(t.Context(), review.Rerun{Task: "count", Changed: func(review.Change) error { return nil }})
	r.must(err)
	r.answered()
	if tally.Changed != 5 {
		t.Errorf("got %+v", tally)
	}
	r.expectValues(r.submit(client.Options{}, "sheep", "a", "b", "c", "d", "later"), `{"n":4}`)

	r.reopen("a")
	r.approve("a", `{"n":50}`)
	r.expectValues(r.submit(client.Options{Again: true}, "sheep", "a", "b"), `{"n":50}`)
	r.expectValues(r.submit(client.Options{Again: true, ReplaceDecisions: true}, "sheep", "newer", "a", "b"), `{"n":5}`)
	r.expectCalls(5)
}

func TestACopyPassesTodaysRemoteCheck(t *testing.T) {
	r := newReuseRig(t, countsCalls)
	nc := r.server.Connect()
	var refused atomic.Value
	refused.Store("nothing")
	listen := func() *nats.Subscription {
		sub, err := nc.Subscribe("check", func(m *nats.Msg) {
			verdict := `{"problems":[]}`
			if strings.Contains(string(m.Data), refused.Load().(string)) {
				verdict = `{"problems":[{"message":"taken"}]}`
			}
			_ = m.Respond([]byte(verdict))
		})
		r.must(err)
		r.must(nc.Flush())
		return sub
	}
	sub := listen()
	r.start(quick, with(countTask, "remote: [{subject: check, timeout: 1m}]"))
	r.ask("a", "sheep", `first_try 1 {"n":1}`, "")
	refused.Store(`{"n":1}`)
	r.ask("b", "sheep", `first_try 1 {"n":2}`, "")

	r.must(sub.Unsubscribe())
	r.must(nc.Flush())
	r.send("count", job("c", "sheep"))
	r.awaitHold("check_down")
	listen()
	r.expectCopy(r.expect("c", `first_try 0 {"n":2}`), "b")
}

func TestACopyPassesChecksInGoAndTodaysThreshold(t *testing.T) {
	r := newReuseRig(t, func(c call) turn {
		return repairtest.Doubting(fmt.Sprintf(`{"n":%d}`, c.N), map[string]float64{"2": 0.6})
	})
	w := r.start(quick, with(countTask, "confidence: {min: 0.5}"))
	r.ask("a", "sheep", `first_try 1 {"n":1}`, "")

	checked := r.parse(w, with(countTask, "confidence: {min: 0.5}"))[0]
	checked.Checks = append(checked.Checks, repair.CheckFunc(func(_ context.Context, s *repair.Subject) ([]repair.Problem, error) {
		if string(s.Output.JSON) == `{"n":1}` {
			return []repair.Problem{{Message: "too few"}}, nil
		}
		return nil, nil
	}))
	r.must(w.SetTasks(w.env, checked))
	r.ask("b", "sheep", `first_try 1 {"n":2}`, "")
	if o := r.ask("c", "sheep", `first_try 0 {"n":2}`, "b"); *o.Confidence != 0.6 {
		t.Errorf("the copy's confidence is %v", *o.Confidence)
	}

	r.must(w.SetTasks(w.env, r.parse(w, with(countTask, "confidence: {min: 0.7}"))...))
	r.ask("d", "sheep", `first_try 1 {"n":3}`, "")
}

func TestAFullObjectStoreStopsNoJob(t *testing.T) {
	r := newReuseRig(t, countsCalls)
	r.start(quick)
	js := natstest.JetStream(r.store)
	stream, err := js.Stream(t.Context(), "OBJ_EMEND_OBJECTS")
	r.must(err)
	config := stream.CachedInfo().Config
	config.MaxBytes = 1
	_, err = js.UpdateStream(t.Context(), config)
	r.must(err)
	r.ask("a", "sheep", `first_try 1 {"n":1}`, "")
}
