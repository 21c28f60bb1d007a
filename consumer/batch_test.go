package consumer_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/consumer"
	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/openai"
	"github.com/emend/emend/repair/pace"
	"github.com/emend/emend/repair/repairtest"
	"github.com/emend/emend/repair/task"
)

type (
	batchPlan = repairtest.BatchPlan
	sentBatch = repairtest.Batch
)

// batchRig is a rig whose model is asked in batches. No test relies on which jobs share one, unless it says so.
type batchRig struct {
	*rig
	provider *repairtest.Batches
	model    openai.Config
}

// A million tokens cost a dollar each way, and so in a batch a token costs half a millionth.
var dollarAMillion = budget.Price{Input: budget.Dollar, CacheWrite: new(budget.Dollar), Output: budget.Dollar}

// newBatchRig has the first batches go by the plans, and later ones complete.
func newBatchRig(t *testing.T, answer func(call) turn, plans ...batchPlan) *batchRig {
	r := &batchRig{rig: newRig(t, answer)}
	r.provider = repairtest.NewBatches(r.rig.model)
	r.provider.Plan = func(sentBatch) (plan batchPlan) {
		if len(plans) > 0 {
			plan, plans = plans[0], plans[1:]
		}
		return plan
	}
	soon := budget.Duration(20 * time.Millisecond)
	r.model = openai.Config{
		Model: "scripted", Tier: budget.Batch, Price: &dollarAMillion, Batch: openai.BatchConfig{Gather: soon, Poll: soon},
	}
	r.serve(r.provider)
	return r
}

func (r *batchRig) serve(provider http.Handler) {
	server := httptest.NewServer(provider)
	r.Cleanup(server.Close)
	r.model.BaseURL = server.URL
}

func (r *batchRig) start(cfg consumer.Config, tasks ...string) *worker {
	r.Helper()
	w := &worker{Worker: consumer.New(cfg), nc: r.server.Connect()}
	client, err := openai.New(r.model)
	r.must(err)
	r.Cleanup(client.Close)
	model := w.Fleet().Model(pace.Endpoint{
		Model: client, Batches: client.Batches(), UsesBatches: r.model.Tier == budget.Batch,
	})
	w.env = task.Env{Model: func(string) (repair.Model, error) { return model, nil }}
	if len(tasks) == 0 {
		tasks = []string{countTask}
	}
	r.must(w.SetTasks(w.env, r.parse(w, tasks...)...))
	return r.launch(w)
}

// startWithOneBatch sends n jobs, and returns a worker once it has put them all in the first batch.
func (r *batchRig) startWithOneBatch(n int) *worker {
	r.Helper()
	r.sendNumbers(n)
	r.model.Batch.Gather = budget.Duration(time.Hour)
	w := r.start(consumer.Config{OwnJobs: true})
	r.eventually("a batch", func() bool { return len(r.provider.All()) > 0 })
	return w
}

func number(i int) string { return fmt.Sprintf(`{"n":%d}`, i) }

func (r *batchRig) sendNumbers(n int) {
	for i := range n {
		r.send("count", job(strconv.Itoa(i), number(i)))
	}
}

// expectNumbers wants each job right at its first attempt, and paid for once.
func (r *batchRig) expectNumbers(n int) {
	r.Helper()
	for i := range n {
		if o := r.expect(strconv.Itoa(i), "first_try 1 "+number(i)); o.History[0].Usage.Tier != budget.Batch {
			r.Errorf("job %d was answered in the tier %q", i, o.History[0].Usage.Tier)
		}
	}
	r.cleanedUp()
	r.expectCalls(n)
}

// cleanedUp waits until neither the broker nor the provider has anything left.
func (r *batchRig) cleanedUp() {
	r.Helper()
	r.drained()
	r.eventually("no batches", func() bool {
		batches, err := r.store.Batches.List(r.Context(), "")
		return err == nil && len(batches) == 0
	})
	if files := r.provider.Files(); len(files) > 0 {
		r.Errorf("the provider still has %v", files)
	}
}

// die kills a worker, and spares the test the time until its presence lapses.
func (r *batchRig) die(w *worker) {
	w.kill()
	r.must(r.store.State.Each(r.Context(), store.WorkerKey, func(id string, _ []byte) error {
		return r.store.State.Drop(r.Context(), store.WorkerKey+id)
	}))
}

func (r *batchRig) awaitRunning() {
	r.Helper()
	r.eventually("a running batch", func() bool {
		batches, _ := r.store.Batches.List(r.Context(), "count")
		return len(batches) > 0 && batches[0].Stage == store.Running
	})
}

func inBatch(c call) bool { return c.Header.Get(repairtest.BatchHeader) != "" }

func TestAFailedReplyGoesIntoTheNextBatchAtHalfThePrice(t *testing.T) {
	r := newBatchRig(t, func(c call) turn {
		if strings.Contains(c.Text(), `{"n":-1}`) {
			return turn{Text: `{"n":1}`, Input: 300, Output: 100}
		}
		return turn{Text: `{"n":-1}`, Input: 150, Output: 50}
	})
	r.start(consumer.Config{})
	r.send("count", job("1", "one sheep"))
	o := r.expect("1", `repaired 2 {"n":1}`)
	if cost, want := o.Usage.Cost(), 300*budget.Dollar/1e6; cost != want || o.Usage.Saved.Tier != want {
		t.Errorf("it cost $%v and saved $%v, want $%v of each", cost, o.Usage.Saved.Tier, want)
	}
	r.cleanedUp()
	calls := r.rig.model.Calls()
	if len(r.provider.All()) != 2 || len(calls) != 2 || !inBatch(calls[0]) || !inBatch(calls[1]) {
		t.Errorf("%d calls in the batches %v", len(calls), r.provider.All())
	}
	if temperature := calls[0].Temperature; temperature == nil || *temperature != 0 {
		t.Errorf("the line has no temperature of zero: %s", calls[0].Body)
	}
}

func TestThePartsOfALongInputShareTheirBatches(t *testing.T) {
	const rows = 1600
	r := newBatchRig(t, readRows, batchPlan{Expire: true, Ahead: 10})
	r.model.Batch.Gather = budget.Duration(time.Hour)
	r.start(consumer.Config{OwnJobs: true}, rowsTask)
	r.send("rows", job("1", ledger(rows)))
	o := r.outcomeAt("rows", wire.Key("1"))
	if found := strings.Count(string(o.Value), "of the ledger"); found != rows || o.Usage.UnconfirmedTokens > 0 {
		t.Fatalf("%s with %d rows and the usage %+v", o.Status, found, o.Usage)
	}
	r.cleanedUp()
	r.expectCalls(o.Parts)
	if sent := r.provider.All(); len(sent) != 2 {
		t.Errorf("%d parts went in the batches %v", o.Parts, sent)
	}
}

func TestEqualJobsAndCopiesTakeOneLine(t *testing.T) {
	r := newBatchRig(t, echo, batchPlan{Delay: 200 * time.Millisecond})
	r.reuses = true
	r.start(consumer.Config{})
	ids := []string{"a", "b", "a", "c", "b"}
	for _, id := range ids {
		r.send("count", job(id, number(1)))
	}
	for _, id := range ids {
		if o := r.outcomeAt("count", wire.Key(id)); string(o.Value) != number(1) {
			t.Errorf("job %s has the value %s", id, o.Value)
		}
	}
	r.cleanedUp()
	r.expectCalls(1)
}

func TestAReviewItemHasTheTranscriptOfItsLines(t *testing.T) {
	r := newBatchRig(t, echo, batchPlan{QuoteBodies: true})
	r.start(consumer.Config{})
	r.send("count", job("1", `{"n":-1}`, `"budget":{"attempts":2}`))
	r.expect("1", "fallback 2 attempts")
	record, err := r.store.Outcomes.Current(r.Context(), "count", wire.Key("1"))
	r.must(err)
	transcript, err := wire.DecodeTranscript(record.Data)
	r.must(err)
	if len(transcript.Calls) != 2 || transcript.Calls[1].Purpose != repair.PurposeRepair || transcript.Calls[1].Reply == nil {
		t.Errorf("the transcript has the calls %+v", transcript.Calls)
	}
}

func TestJobsThatWaitForABatchLeaveTheWorkerFreeAndStayAway(t *testing.T) {
	wait, finish := gate(t)
	r := newBatchRig(t, echo)
	r.provider.Plan = func(sentBatch) batchPlan { return batchPlan{Wait: wait} }
	r.model.Batch.Gather = budget.Duration(300 * time.Millisecond)
	r.sendNumbers(50)
	r.start(consumer.Config{Concurrency: 1})
	r.awaitStatus("50 jobs in batches", func(s store.TaskStatus) bool {
		lines := 0
		for _, b := range s.Batches {
			lines += b.Lines
		}
		return lines == 50 && s.Waiting == 50 && s.Running == 0
	})

	soon := time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	r.send("count", job("urgent", `{"n":70}`, `"deadline":"`+soon+`"`))
	o := r.expect("urgent", `first_try 1 {"n":70}`)
	if inBatch(r.rig.model.Calls()[0]) || o.Usage.Cost() != dollarAMillion.Worst(o.Usage.InputTokens, o.Usage.OutputTokens) {
		t.Errorf("a job with a near deadline was no ordinary call at the list price: %+v", o.Usage)
	}
	c, err := natstest.JetStream(r.store).Consumer(r.Context(), "EMEND_JOBS", "count")
	r.must(err)
	if delivered := c.CachedInfo().Delivered.Consumer; delivered != 51 {
		t.Errorf("%d deliveries of 51 jobs", delivered)
	}
	finish()
	r.cleanedUp()
	r.expectCalls(51)
}

func TestNoLineIsPaidForTwiceWhateverBecomesOfItsBatch(t *testing.T) {
	tests := map[string][]batchPlan{
		"it expires half done":          {{Expire: true, Ahead: 3}, {Expire: true}},
		"it fails":                      {{Fail: "server_error"}},
		"its creation is refused":       {{Status: http.StatusTooManyRequests}},
		"its creation gets no answer":   {{Drop: true}},
		"a gateway loses the answer":    {{Status: http.StatusBadGateway, CreateAnyway: true}},
		"it is late to be listed":       {{Drop: true, Unlisted: 5}},
		"its creation fails in silence": {{Status: http.StatusInternalServerError}},
	}
	for name, plans := range tests {
		t.Run(name, func(t *testing.T) {
			r := newBatchRig(t, echo, plans...)
			r.provider.PageSize = 1
			r.startWithOneBatch(8)
			r.expectNumbers(8)
		})
	}
}

func TestAnotherWorkerFindsTheBatchOfOneThatDiedCreatingIt(t *testing.T) {
	r := newBatchRig(t, echo)
	created, noteCreated := gate(t)
	answered, answer := gate(t)
	r.serve(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Method != http.MethodPost || req.URL.Path != "/batches" {
			r.provider.ServeHTTP(w, req)
			return
		}
		recorded := httptest.NewRecorder()
		r.provider.ServeHTTP(recorded, req)
		noteCreated()
		<-answered
		_, _ = recorded.Body.WriteTo(w)
	}))
	w := r.startWithOneBatch(6)
	<-created
	r.die(w)
	answer()
	r.model.Batch.Gather = r.model.Batch.Poll
	r.start(quick)
	r.start(quick)
	r.expectNumbers(6)
}

func TestLinesThatDiedWithTheirWorkerGoAgain(t *testing.T) {
	r := newBatchRig(t, echo)
	r.model.Batch.Gather = budget.Duration(time.Hour)
	w := r.start(quick)
	r.sendNumbers(5)
	r.awaitStatus("5 gathered jobs", func(s store.TaskStatus) bool { return s.Waiting == 5 })
	r.die(w)
	r.model.Batch.Gather = r.model.Batch.Poll
	r.start(quick)
	r.expectNumbers(5)
}

func TestAWorkerInAnotherTierCollectsWhatIsUnderWay(t *testing.T) {
	wait, finish := gate(t)
	r := newBatchRig(t, echo, batchPlan{Wait: wait})
	w := r.startWithOneBatch(1)
	w.stop()
	r.must(w.wait())
	finish()
	r.model.Tier = budget.Standard
	r.start(quick)
	r.expectNumbers(1)
}

func TestAJobInABatchHasACheckpointThatTheFirstReleaseLeavesAlone(t *testing.T) {
	never, _ := gate(t)
	r := newBatchRig(t, echo, batchPlan{Wait: never})
	r.startWithOneBatch(1)
	sent := wire.Job{ID: "0", Input: wire.Text(number(0))}
	c, err := r.store.Checkpoints.Get(r.Context(), store.CheckpointID{Task: "count", Key: wire.Key("0"), Fingerprint: sent.Fingerprint()})
	r.must(err)
	if c.Format < 2 {
		t.Errorf("its format is %d", c.Format)
	}
}

func TestTheLimitsOfAProviderAreLearntAndKept(t *testing.T) {
	tests := map[string]func(*repairtest.Batches){
		"queued tokens": func(p *repairtest.Batches) { p.MaxQueuedTokens = 1000 },
		"lines":         func(p *repairtest.Batches) { p.MaxLines = 7 },
		"bytes":         func(p *repairtest.Batches) { p.MaxBytes = 5000 },
	}
	for name, limit := range tests {
		t.Run(name, func(t *testing.T) {
			r := newBatchRig(t, echo)
			limit(r.provider)
			r.sendNumbers(30)
			r.model.Batch.Gather = budget.Duration(300 * time.Millisecond)
			r.start(consumer.Config{})
			r.expectNumbers(30)
		})
	}
}

func TestAStatedLimitOnQueuedTokensFailsNoBatch(t *testing.T) {
	r := newBatchRig(t, echo)
	r.provider.Plan = func(sentBatch) batchPlan { return batchPlan{Delay: 30 * time.Millisecond} }
	r.provider.MaxQueuedTokens = 1000
	r.model.Batch.QueuedTokens = 1000
	r.sendNumbers(20)
	r.start(consumer.Config{})
	r.expectNumbers(20)
	for _, b := range r.provider.All() {
		if b.Status != "completed" {
			t.Errorf("%+v", b)
		}
	}

	long := `{"n":1}` + strings.Repeat(" ", 5000)
	r.send("count", job("long", long))
	if o := r.expect("long", `first_try 1 {"n":1}`); o.History[0].Usage.Tier != "" {
		t.Error("a call above the limit was not an ordinary one")
	}
}

func TestALineThatFailsCostsNoAttempt(t *testing.T) {
	var failures atomic.Int64
	r := newBatchRig(t, func(c call) turn {
		switch input := document(c); {
		case input == "secret":
			return turn{Refusal: "no"}
		case input == number(1) && failures.Add(1) == 1, input == number(2) && inBatch(c):
			return turn{Status: http.StatusInternalServerError}
		case input == number(3) && c.Temperature != nil:
			return turn{Status: http.StatusBadRequest, Body: `{"error":{"message":"Unsupported parameter: 'temperature'"}}`}
		}
		return echo(c)
	})
	r.start(consumer.Config{})
	r.sendNumbers(4)
	r.send("count", job("refused", "secret"))
	r.expect("refused", "fallback 0 refused")
	for i, want := range []budget.Tier{budget.Batch, budget.Batch, "", budget.Batch} {
		if o := r.expect(strconv.Itoa(i), "first_try 1 "+number(i)); o.History[0].Usage.Tier != want {
			t.Errorf("job %d was answered in the tier %q, want %q", i, o.History[0].Usage.Tier, want)
		}
	}
	r.cleanedUp()
}

func TestAServerWithoutBatchesHoldsTheWork(t *testing.T) {
	r := newBatchRig(t, echo)
	r.serve(http.NotFoundHandler())
	r.start(consumer.Config{})
	r.sendNumbers(1)
	if h := r.awaitHold("no_batches").Holds[0]; !h.Lasting {
		t.Errorf("the hold is %+v", h)
	}
}

func TestAJobsBudgetIsReservedAtTheBatchPrice(t *testing.T) {
	r := newBatchRig(t, echo)
	r.start(consumer.Config{})
	input := `{"n":1}` + strings.Repeat(" 1 2", 500)
	r.send("count", job("poor", input, `"budget":{"usd":0.0002}`))
	r.expect("poor", "fallback 0 usd")
	r.send("count", job("enough", `{"n":1}`, `"budget":{"usd":0.0006}`))
	r.expect("enough", `first_try 1 {"n":1}`)
	if c := r.rig.model.Calls()[0]; c.MaxOutput <= 600 || c.MaxOutput > 1200 {
		t.Errorf("$0.0006 buys 1,200 tokens in a batch, and the output cap is %d", c.MaxOutput)
	}
}

func TestASpendCapCountsEachLineOnceAcrossWorkers(t *testing.T) {
	const lineTokens, affordable = 300, 12
	wait, finish := gate(t)
	r := newBatchRig(t, func(c call) turn {
		return turn{Text: document(c), Input: lineTokens - 10, Output: 10}
	}, batchPlan{Wait: wait})
	const smallCap = `{name: count, max_output_tokens: 64, schema: {type: object, properties: {n: {type: integer}}}}`
	awayFromMidnight()
	capped := quick
	capped.Caps.Day.Tokens = affordable * lineTokens
	r.sendNumbers(30)
	w := r.start(capped, smallCap)
	r.awaitRunning()
	w.stop()
	r.must(w.wait())
	finish()

	r.start(capped, smallCap)
	r.start(capped, smallCap)
	r.eventually("the cap to be used", func() bool {
		n, err := r.store.Outcomes.Count(r.Context(), "emend.results.*.*")
		return err == nil && n >= affordable-2 // the rest does not cover a worst case
	})
	r.awaitHold("spend_cap")
	if calls := r.jobCalls(); calls > affordable {
		t.Errorf("%d calls under a cap that covers %d", calls, affordable)
	}
}

// awayFromMidnight waits, if need be, so that a daily cap does not start afresh during a test.
func awayFromMidnight() {
	const day = 24 * time.Hour
	if left := time.Until(time.Now().Truncate(day).Add(day)); left < time.Minute {
		time.Sleep(left)
	}
}

func TestAPauseKeepsBackABatchThatIsGathering(t *testing.T) {
	r := newBatchRig(t, echo)
	uploading, noteUploading := gate(t)
	proceed, letProceed := gate(t)
	r.serve(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		noteUploading()
		<-proceed
		r.provider.ServeHTTP(w, req)
	}))
	w := r.start(consumer.Config{})
	r.send("count", job("first", number(1)))
	<-uploading // which a second batch has to wait for
	r.send("count", job("second", number(2)))
	r.eventually("the second job to leave the worker", func() bool {
		id := store.CheckpointID{Task: "count", Key: wire.Key("second"), Fingerprint: (&wire.Job{Input: wire.Text(number(2))}).Fingerprint()}
		c, err := r.store.Checkpoints.Get(r.Context(), id)
		return err == nil && c.Batched.Waits()
	})
	r.must(r.store.Fleet.Pause(r.Context(), "count", store.Pause{Hold: store.Hold{Cause: "paused"}}))
	r.eventually("the worker to pause", func() bool { return len(w.Holds()["count"]) > 0 })
	letProceed()
	r.eventually("no batches", func() bool {
		batches, err := r.store.Batches.List(r.Context(), "")
		return err == nil && len(batches) == 0
	})
	r.expectCalls(1)

	r.must(r.store.Fleet.Resume(r.Context(), "count"))
	r.expect("second", "first_try 1 "+number(2))
	r.expect("first", "first_try 1 "+number(1))
	r.expectCalls(2)
}

func TestResultsThatAreCutOffAreReadAgain(t *testing.T) {
	r := newBatchRig(t, echo)
	var downloads atomic.Int64
	r.serve(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if !strings.HasSuffix(req.URL.Path, "/content") || downloads.Add(1) > 2 {
			r.provider.ServeHTTP(w, req)
			return
		}
		whole := httptest.NewRecorder()
		r.provider.ServeHTTP(whole, req)
		if downloads.Load() == 1 { // and the second time nothing gives the cut away
			w.Header().Set("Content-Length", strconv.Itoa(whole.Body.Len()))
		}
		_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2])
	}))
	r.startWithOneBatch(7)
	r.expectNumbers(7)
}

func TestALineWhoseResultIsMissingCountsAsUnconfirmed(t *testing.T) {
	r := newBatchRig(t, echo)
	r.serve(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if strings.HasSuffix(req.URL.Path, "/content") && len(r.provider.All()) == 1 {
			http.NotFound(w, req)
			return
		}
		r.provider.ServeHTTP(w, req)
	}))
	r.startWithOneBatch(1)
	if o := r.expect("0", "first_try 1 "+number(0)); o.Usage.UnconfirmedTokens < o.Usage.Tokens() {
		t.Errorf("the usage is %+v", o.Usage)
	}
	r.cleanedUp()
}

func TestCancelReachesTheProvider(t *testing.T) {
	never, _ := gate(t)
	r := newBatchRig(t, echo)
	r.provider.Plan = func(sentBatch) batchPlan { return batchPlan{Wait: never} }
	r.startWithOneBatch(4)
	_, err := r.store.Cleanup.Cancel(r.Context(), "count")
	r.must(err)
	r.cleanedUp()
	if b := r.provider.All()[0]; b.Status != "cancelled" {
		t.Errorf("the batch is %+v", b)
	}
	r.expectCalls(0)
}

func TestForgetEndsAJobsBatchAndKeepsWhatTheOthersHavePaidFor(t *testing.T) {
	never, _ := gate(t)
	r := newBatchRig(t, echo, batchPlan{Wait: never})
	r.send("count", job("private", "a private letter"))
	r.model.Batch.Gather = budget.Duration(time.Hour)
	w := r.start(quick)
	r.awaitStatus("a gathered job", func(s store.TaskStatus) bool { return s.Waiting == 1 })
	_, err := r.store.Cleanup.Forget(r.Context(), "count", "private")
	r.must(err)
	r.cleanedUp()
	if sent := r.provider.All(); len(sent) > 0 {
		t.Fatalf("a job that was forgotten before its batch was sent went out in %v", sent)
	}
	r.die(w)

	r.send("count", job("private", "a private letter"))
	r.startWithOneBatch(5)
	r.awaitRunning()
	_, err = r.store.Cleanup.Forget(r.Context(), "count", "private")
	r.must(err)
	r.expectNumbers(5)
	if b := r.provider.All()[0]; b.Status != "cancelled" {
		t.Errorf("the batch is %+v", b)
	}
}
