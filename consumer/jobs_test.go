package consumer_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/emend/emend/consumer"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
)

func TestResultsAndFallbacksGoToTheirSubjects(t *testing.T) {
	r := newRig(t, echo)
	var log bytes.Buffer
	w := r.start(consumer.Config{Log: new(zerolog.New(zerolog.SyncWriter(&log)))})
	const meta = `{"big":12345678901234567890.10,"text":"<é>"}`
	r.send("count", job("good", `{"n": 9007199254740993}`, `"meta":`+meta))
	r.send("count", job("bad", `{"n": -31337}`))

	if o := r.expect("good", `first_try 1 {"n":9007199254740993}`); string(o.Meta) != meta || o.TaskVersion == "" || o.Job != nil {
		t.Errorf("meta %s, version %q, job %v", o.Meta, o.TaskVersion, o.Job)
	}
	if o := r.expect("bad", "fallback 3 attempts"); o.Job.Document().Text != `{"n": -31337}` || o.History[2].Reply == "" || o.Problems[0].Path != "/n" {
		t.Errorf("the review item lacks its job, replies or problems: %+v", o)
	}
	for id, shelf := range map[string]string{"good": "results", "bad": "review"} {
		if record, _ := r.store.Outcomes.Current(t.Context(), "count", wire.Key(id)); record.Subject != "emend."+shelf+".count."+wire.Key(id) {
			t.Errorf("job %s is on %s", id, record.Subject)
		}
	}
	r.drained()
	w.stop()
	r.must(w.wait())
	if text := log.String(); strings.Count(text, `"message":"outcome"`) != 2 || strings.Contains(text, "31337") {
		t.Errorf("want one line per outcome and no document:\n%s", text)
	}
}

func TestAnyIDWorks(t *testing.T) {
	r := newRig(t, echo)
	r.start(consumer.Config{})
	ids := []string{"a.b", "a b", "*", ">", "a..b", "a\r\nb", "請求書", strings.Repeat("x", wire.MaxIDBytes)}
	for i, id := range ids {
		r.send("count", job(id, fmt.Sprintf(`{"n":%d}`, i)))
	}
	r.send("count", `{"id":12345678901234567890,"input":{"n": 1}}`)
	r.send("count", `{"input":"{\"n\":1}"}`)
	r.send("count", `{"input":"{\"n\":1}"}`)
	for i, id := range ids {
		if o := r.expect(id, fmt.Sprintf(`first_try 1 {"n":%d}`, i)); o.ID != id {
			t.Errorf("the id %q came back as %q", id, o.ID)
		}
	}
	r.expect("12345678901234567890", `first_try 1 {"n":1}`)
	if n := r.drained(); int(n) != len(ids)+3 {
		t.Errorf("%d outcomes; jobs without an id are each their own", n)
	}
}

func TestARepeatedJobIsPaidForOnce(t *testing.T) {
	r := newRig(t, echo)
	for range 20 {
		r.send("count", `{"id":"1","input":{"n":1,"s":"é"}}`)
	}
	r.start(consumer.Config{})
	r.drained()
	r.send("count", `{"input": {"s": "\u00e9", "n": 1}, "id": 1, "meta": "new"}`)
	if n := r.drained(); n != 1 {
		t.Errorf("%d outcomes", n)
	}
	r.expectCalls(1)
}

func TestCopiesRacingOnTwoWorkersGetOneOutcome(t *testing.T) {
	wait, open := gate(t)
	r := newRig(t, func(c call) turn { return turn{Text: document(c), Wait: wait} })
	first := r.start(consumer.Config{Concurrency: 1})
	r.send("count", job("same", `{"n":1}`))
	r.awaitCalls(1)
	first.stop()
	r.start(consumer.Config{})
	r.send("count", job("same", `{"n":2}`))
	r.awaitCalls(2)
	open()
	if n := r.drained(); n != 2 {
		t.Fatalf("%d outcomes, want a result and a conflict", n)
	}
	loser := job("same", map[string]string{`{"n":1}`: `{"n":2}`, `{"n":2}`: `{"n":1}`}[string(r.outcomeAt("count", wire.Key("same")).Value)])
	r.expectOf("count", wire.MessageKey([]byte(loser)), "fallback 1 id_conflict")
}

func TestTheSameIDWithAnotherInputIsAConflict(t *testing.T) {
	r := newRig(t, echo)
	r.start(consumer.Config{})
	r.send("count", job("1", `{"n":1}`))
	r.drained()
	other := job("1", `{"n":2}`)
	r.send("count", other)
	r.send("count", other)
	if o := r.expectOf("count", wire.MessageKey([]byte(other)), "fallback 0 id_conflict"); o.ID != "1" || o.Job.Document().Text != `{"n":2}` {
		t.Errorf("the item lacks its job: %+v", o)
	}
	r.expect("1", `first_try 1 {"n":1}`)
	if n := r.drained(); n != 2 {
		t.Errorf("%d outcomes", n)
	}
	r.expectCalls(1)
}

func TestBadJobsGoToReviewWithTheirBytesAndCause(t *testing.T) {
	r := newRig(t, echo)
	r.start(consumer.Config{})
	bad := map[string]string{
		`{"id":"1","input":`:                    "not valid JSON",
		"{\"input\":\"\xff\"}":                  "not valid JSON",
		``:                                      "not valid JSON",
		`[1]`:                                   "a job is a JSON object",
		`{"id":"1"}`:                            "no input",
		job("1", " \n"):                         "empty",
		job("1", "x", `"budgte":{}`):            `unknown key "budgte"`,
		job("1", "x", `"input":"y"`):            "duplicate",
		job("1", "x", `"budget":{"tokens":-1}`): "above zero",
		job("1", "x", `"budget":{"attempts":11}`):                                                        "above the limit",
		job("1", "x", `"budget":{"timeout":30}`):                                                         "duration",
		job("1", "x", `"budget":{"usd":0.01}`):                                                           "price",
		job("1", "x", `"deadline":"tomorrow"`):                                                           "deadline",
		job("1", "x", `"model":"dear"`):                                                                  "no model is named",
		job("1", "x", `"task":{"labels":["a"]}`):                                                         "inline",
		job(strings.Repeat("x", 1025), "x"):                                                              "the limit is 1024",
		`{"id":true,"input":"x"}`:                                                                        "a string or a number",
		`{"input":` + strings.Repeat("[", 5000) + strings.Repeat("]", 5000) + `}`:                        "nested",
		`{"id":"1","ref":{"object":"outcome.count.x.y","bytes":9,"fingerprint":"` + wire.Key("") + `"}}`: "ref",
	}
	for message := range bad {
		r.send("count", message)
	}
	for message, cause := range bad {
		o := r.expectOf("count", wire.MessageKey([]byte(message)), "fallback 0 bad_job")
		if o.Raw+string(o.RawBase64) != message || !strings.Contains(o.Problems[0].Message, cause) {
			t.Errorf("%.60q: kept %.60q with the cause %q, want %q", message, o.Raw, o.Problems[0].Message, cause)
		}
	}
	r.drained()
	r.expectCalls(0)
	r.send("count", job("1", `{"n":1}`))
	r.expect("1", `first_try 1 {"n":1}`)
}

func TestAJobsBudgetReplacesTheTasksKeyByKey(t *testing.T) {
	r := newRig(t, echo)
	r.start(consumer.Config{}, strings.Replace(countTask, "{", "{budget: {attempts: 2}, fallback: {value: {n: 0}}, ", 1))
	r.send("count", job("task's", "no", `"budget":{"tokens":9000}`))
	r.send("count", job("own", "no", `"budget":{"attempts":4}`))
	r.send("count", job("small", "no", `"budget":{"tokens":10}`))
	r.send("count", job("late", "no", `"deadline":"2001-01-01T00:00:00Z"`))
	for id, want := range map[string]string{"task's": "2 attempts", "own": "4 attempts", "small": "0 tokens", "late": "0 deadline"} {
		r.expect(id, "fallback "+want+`{"n":0}`)
	}
}

func TestInlineTasks(t *testing.T) {
	r := newRig(t, echo)
	r.start(consumer.Config{})
	r.send("inline", job("1", "Yes.", `"task":{"labels":["yes","no"]}`))
	r.expectOf("inline", wire.Key("1"), `rescued 1 "yes"`)
	for message, want := range map[string]string{
		job("1", "Yes.", `"task":{"labels":["yes","maybe"]}`): "id_conflict",
		job("2", "x"): "bad_job",
		job("3", "x", `"task":{"schema_file":"/etc/hostname"}`):           "bad_job",
		job("4", "x", `"task":{"labels":["a"],"budget":{"attempts":99}}`): "bad_job",
	} {
		r.send("inline", message)
		r.expectOf("inline", wire.MessageKey([]byte(message)), "fallback 0 "+want)
	}
}

func TestARetryReplacesItsReviewItem(t *testing.T) {
	r := newRig(t, echo)
	r.addModel("strong", func(call) turn { return turn{Text: `{"n":1}`} })
	r.start(consumer.Config{})
	r.send("count", job("1", "no"))
	item := r.expect("1", "fallback 3 attempts")
	record, _ := r.store.Outcomes.Current(t.Context(), "count", item.Key)
	item.Job.After, item.Job.Model = record.Seq, "strong"
	for range 2 {
		r.must(r.store.Queue.Enqueue(t.Context(), "count", item.Job))
	}
	if n := r.drained(); n != 1 {
		t.Errorf("%d outcomes, want the result alone", n)
	}
	if o := r.expect("1", `first_try 1 {"n":1}`); len(o.Earlier) != 1 || o.Earlier[0].Attempts != 3 || o.Earlier[0].Reason != repair.ReasonAttempts {
		t.Errorf("earlier: %+v", o.Earlier)
	}
}

func TestLargeJobsAndOutcomesTravelThroughTheObjectStore(t *testing.T) {
	long := strings.Repeat("sheep ", 250_000)
	r := newRig(t, func(c call) turn {
		if len(c.Messages) == 2 && document(c) == "long reply" {
			return turn{Text: `{"n":-1,"s":"` + long + `"}`, Input: 10, Output: 10}
		}
		return turn{Text: `{"n":1}`, Input: 10, Output: 10}
	})
	r.start(consumer.Config{MaxBytes: 1 << 20}, strings.Replace(countTask, "{", "{patch: never, max_output_tokens: 400000, budget: {tokens: 1000000}, ", 1))
	for id, input := range map[string]string{"fits": long, "too many tokens": long + long + long, "repaired": "long reply"} {
		for range 2 {
			r.must(r.store.Queue.Enqueue(t.Context(), "count", &wire.Job{ID: wire.ID(id), Input: wire.Text(input)}))
		}
	}
	r.expect("fits", `first_try 1 {"n":1}`)
	r.expect("repaired", `repaired 2 {"n":1}`)
	if o := r.expect("too many tokens", "fallback 0 tokens"); len(o.Job.Document().Text) != 3*len(long) {
		t.Error("the review item has lost its input")
	}
	record, _ := r.store.Outcomes.Current(t.Context(), "count", wire.Key("too many tokens"))
	if summary, err := wire.DecodeOutcome(record.Data); err != nil || summary.ID != "too many tokens" || summary.Reason != repair.ReasonTokens || summary.Ref == nil {
		t.Errorf("summary %s", record.Data)
	}
	if n := r.drained(); n != 3 || !slices.Equal(r.objects(), []string{"outcome"}) {
		t.Errorf("%d outcomes, and the objects %v", n, r.objects())
	}

	r.must(r.store.Fleet.Pause(t.Context(), "count", pause))
	r.awaitStatus("an idle task", idle)
	if n, err := r.store.Cleanup.Forget(t.Context(), "count", "too many tokens"); n != 1 || err != nil || len(r.objects()) > 0 {
		t.Errorf("forgot %d messages (%v), and left %v", n, err, r.objects())
	}
}

func TestACheckThatPanicsCostsOnlyItsJob(t *testing.T) {
	r := newRig(t, echo)
	w := r.build(consumer.Config{})
	count := r.parse(w, countTask)[0]
	count.Checks = append(count.Checks, repair.CheckFunc(func(_ context.Context, s *repair.Subject) ([]repair.Problem, error) {
		if string(s.Output.JSON) == `{"n":13}` {
			panic("unlucky")
		}
		return nil, nil
	}))
	r.must(w.SetTasks(w.env, count))
	r.launch(w)
	r.send("count", job("13", `{"n":13}`))
	r.send("count", job("14", `{"n":14}`))
	r.expect("13", "fallback 0 crashed")
	r.expect("14", `first_try 1 {"n":14}`)
}

func TestOfTwoQueuedInputsUnderOneIDTheFirstIsAnswered(t *testing.T) {
	r := newRig(t, echo)
	for i := range 200 {
		r.send("count", job(fmt.Sprint(i/2), fmt.Sprintf(`{"n":%d}`, i%2)))
	}
	r.start(consumer.Config{})
	for i := range 100 {
		r.expect(fmt.Sprint(i), `first_try 1 {"n":0}`)
	}
	r.drained()
	r.expectCalls(100)
}
