package main

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/shareddata"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/repairtest"
)

var slowFleet = flag.Bool("fleet", false, "also run the fleet's tests that take minutes")

const fleetKey = "sk-hunter2-0123456789"

var yes = repairtest.Turn{Text: "yes", Input: 100, Output: 20}

// fleet is a site with a broker and the task "answer".
type fleet struct {
	*site
	broker *natstest.Server
}

// newFleet takes the config's lines after those of its first model, which is named m.
func newFleet(t *testing.T, m *repairtest.Model, more string) *fleet {
	broker := natstest.Start(t)
	f := &fleet{newSite(t, "NATS_URL="+broker.URL, "KEY="+fleetKey), broker}
	f.write("tasks/answer.yaml", answerTask)
	f.write("emend.yaml", "tasks: [tasks/*.yaml]\nmodels:\n- model: m\n  api_key_env: KEY\n  base_url: "+serveModel(t, m)+"\n"+more)
	return f
}

func slow(t *testing.T) {
	if !*slowFleet {
		t.Skip("needs -fleet")
	}
}

// rows writes n jobs, whose ids and inputs are the prefix and a number, and returns the file's name.
func (f *fleet) rows(prefix string, n int) string {
	var rows strings.Builder
	for i := range n {
		fmt.Fprintf(&rows, "{\"id\":\"%s-%d\",\"input\":\"%[1]s-%[2]d.\"}\n", prefix, i)
	}
	f.write(prefix+".jsonl", rows.String())
	return prefix + ".jsonl"
}

func (f *fleet) submit(prefix string, n int) {
	f.run(0, "submit", "--task", "answer", f.rows(prefix, n))
}

func (f *fleet) workers(n int, args ...string) (all []*process) {
	for range n {
		all = append(all, f.start(append([]string{"worker"}, args...)...))
	}
	return all
}

// outcomes returns all that there are, once there are n.
func (f *fleet) outcomes(n int) (all []wire.Outcome) {
	f.t.Helper()
	nc := f.broker.Connect()
	defer nc.Close()
	js, _ := nc.JetStream()
	stream, err := js.StreamNameBySubject("emend.results.>")
	if err != nil {
		f.t.Fatal(err)
	}
	natstest.Eventually(f.t, fmt.Sprint(n, " outcomes"), func() bool {
		info, err := js.StreamInfo(stream)
		for err == nil && len(all) < int(info.State.LastSeq) {
			var o wire.Outcome
			if msg, err := js.GetMsg(stream, uint64(len(all)+1)); err != nil || json.Unmarshal(msg.Data, &o) != nil {
				f.t.Fatalf("outcome %d cannot be read: %v", len(all)+1, err)
			}
			all = append(all, o)
		}
		return len(all) >= n
	})
	return all
}

// expect wants n outcomes: the reason for jobs named "bad", and a first try for all others.
func (f *fleet) expect(n int, reason repair.Reason) []wire.Outcome {
	f.t.Helper()
	all := f.outcomes(n)
	for _, o := range all {
		if bad := strings.HasPrefix(o.ID, "bad"); bad && o.Reason != reason || !bad && (o.Status != repair.FirstTry || o.Attempts != 1) {
			f.t.Fatalf("job %s is %s after %d attempts: %s %s", o.ID, o.Status, o.Attempts, o.Reason, o.Detail)
		}
	}
	return all
}

func (f *fleet) awaitStatus(text string) {
	f.t.Helper()
	natstest.Eventually(f.t, text+" in the status", func() bool { return strings.Contains(f.run(0, "status").stdout.String(), text) })
}

// outage is a model that gives one answer to every call until it is mended.
type outage struct {
	*repairtest.Model
	mended atomic.Bool
}

func newOutage(failure repairtest.Turn) *outage {
	o := &outage{}
	o.Model = repairtest.Func(func(repairtest.Call) repairtest.Turn {
		if o.mended.Load() {
			return yes
		}
		return failure
	})
	return o
}

// poisoned is a model that fails the jobs named "bad".
func poisoned(failure repairtest.Turn) *repairtest.Model {
	return repairtest.Func(func(c repairtest.Call) repairtest.Turn {
		if strings.Contains(c.Text(), "bad-") {
			return failure
		}
		return yes
	})
}

func TestFleetUsesTheLimit(t *testing.T) {
	slow(t)
	for _, kind := range []repairtest.Counting{repairtest.Bucket, repairtest.FixedWindow} {
		for _, unit := range []string{"requests", "tokens"} {
			for _, headers := range []bool{false, true} {
				for _, run := range []struct {
					rate    float64
					latency time.Duration
				}{{20, 0}, {20, time.Second}, {100, 0}, {100, time.Second}} {
					t.Run(fmt.Sprintf("%s/%s/headers=%t/%v/%v", kind, unit, headers, run.rate, run.latency), func(t *testing.T) {
						t.Parallel()
						used, refused := saturate(t, kind, unit, headers, run.rate, run.latency)
						if t.Logf("used %.1f%%, refused %.1f%%", used, refused); used < 90 || refused > 5 || headers && (used < 97 || refused > 1) {
							t.Fail()
						}
					})
				}
			}
		}
	}
}

// saturate starts four workers on a backlog. It returns the percentages of the
// limit that they use and of their calls that are refused, from the first call on.
func saturate(t *testing.T, kind repairtest.Counting, unit string, headers bool, rate float64, latency time.Duration) (usedPart, refusedPart float64) {
	const length = 30 * time.Second
	var mu sync.Mutex
	var calls, used, refused float64
	over := make(chan struct{})
	begin := sync.OnceFunc(func() { time.AfterFunc(length, func() { close(over) }) })
	limit := repairtest.Limiter{Kind: kind, Rate: rate, Span: time.Second}
	if unit == "tokens" {
		limit.Rate *= 200
	}
	f := newFleet(t, repairtest.Func(func(c repairtest.Call) repairtest.Turn {
		mu.Lock()
		defer mu.Unlock()
		begin()
		turn, cost := repairtest.Turn{Text: "yes", Delay: latency, Input: 100, Output: 20 + int64(c.N*67%161), Header: http.Header{}}, 1.0
		if unit == "tokens" {
			cost = float64(turn.Input + turn.Output)
		}
		a, ok := limit.Take(cost)
		if headers {
			for name, value := range map[string]any{"limit": a.Limit, "remaining": a.Remaining, "reset": a.Reset} {
				turn.Header.Set("x-ratelimit-"+name+"-"+unit, fmt.Sprint(value))
			}
		}
		if calls++; ok {
			used += cost
			return turn
		}
		refused++
		turn.Header.Set("Retry-After", "1")
		return repairtest.Turn{Status: http.StatusTooManyRequests, Header: turn.Header}
	}), "")
	f.submit("job", int(1.2*rate*length.Seconds()))
	f.workers(4, "--log-level", "warn")
	<-over
	mu.Lock()
	usedPart, refusedPart = 100*used/limit.Rate/length.Seconds(), 100*refused/calls
	mu.Unlock()
	f.expect(1, "")
	return usedPart, refusedPart
}

func recordedTurns(t *testing.T) map[string]repairtest.Turn {
	turns := map[string]repairtest.Turn{}
	for _, row := range shareddata.Rows[struct {
		ID, Body string
		Status   int
		Headers  map[string]string
	}](t, "data/provider-responses.jsonl") {
		turn := repairtest.Turn{Status: row.Status, Body: row.Body, Header: http.Header{}}
		for name, value := range row.Headers {
			turn.Header.Set(name, value)
		}
		turns[strings.TrimPrefix(row.ID, "response-")] = turn
	}
	return turns
}

func TestRecordedOutagesHoldAWorker(t *testing.T) {
	slow(t)
	turns := recordedTurns(t)
	for cause, rows := range map[string]string{
		"bad_key": "08 17 35 41 52 54", "unknown_model": "09 18 27", "rate_limit": "16 32 39",
		"server_error": "19 21 33 40", "overloaded": "53", "rejected": "10 11 44 51",
	} {
		for row := range strings.FieldsSeq(rows) {
			t.Run(row, func(t *testing.T) { t.Parallel(); holdAndResume(t, turns[row], cause) })
		}
	}
}

func TestAnOutageHoldsAWorkerAndShowsNoKey(t *testing.T) {
	t.Parallel()
	holdAndResume(t, repairtest.Turn{Status: http.StatusUnauthorized, Body: `{"error":{"message":"Incorrect API key: ` + fleetKey + `"}}`}, "bad_key")
}

func TestARedirectTakesNothingElsewhere(t *testing.T) {
	t.Parallel()
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer elsewhere.Close()
	holdAndResume(t, repairtest.Turn{Status: http.StatusTemporaryRedirect, Header: http.Header{"Location": {elsewhere.URL}}}, "redirect")
}

// holdAndResume wants a failure of every call to be shown everywhere, logged once, and to cost no job anything.
func holdAndResume(t *testing.T, failure repairtest.Turn, cause string) {
	const jobs = 100
	model, address := newOutage(failure), natstest.FreeAddress(t)
	f := newFleet(t, model.Model, "concurrency: 16")
	f.submit("job", jobs)
	worker := f.start("worker", "--http", address)
	f.awaitStatus("answer: " + cause + " on model m")
	resp, err := http.Get("http://" + address + "/metrics") //nolint:noctx // ends with the worker
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if metrics, _ := io.ReadAll(resp.Body); !strings.Contains(string(metrics), `emend_holds{cause="`+cause) {
		t.Errorf("no hold in the metrics:\n%s", metrics)
	}
	if wasted := len(model.Calls()); wasted > 32 {
		t.Errorf("%d calls were wasted", wasted)
	}
	model.mended.Store(true)
	f.expect(jobs, "")
	if log := worker.stderr.String(); strings.Count(log, "holding work") != 1 || strings.Count(log, "the hold is over") != 1 || strings.Contains(log, fleetKey) {
		t.Error("want the hold's beginning and end logged once each, and no key")
	}
}

func TestRecordedFaultsOfOneJobGoToReview(t *testing.T) {
	slow(t)
	turns := recordedTurns(t)
	for reason, rows := range map[repair.Reason]string{
		repair.ReasonTooLarge: "12 20 34 45 50 55", repair.ReasonRefused: "04 14",
		repair.ReasonProvider: "10 11 19 21 33 40 44 51", repair.ReasonAttempts: "05 24 25 26",
	} {
		for row := range strings.FieldsSeq(rows) {
			t.Run(row, func(t *testing.T) { t.Parallel(); blame(t, turns[row], 1, 1, reason) })
		}
	}
}

func TestSeveralPoisonJobsEndABatch(t *testing.T) {
	t.Parallel()
	blame(t, repairtest.Turn{Status: http.StatusInternalServerError, Body: "no such key: " + fleetKey}, 2, 4, repair.ReasonProvider)
}

// blame wants the bad jobs at the end of a small batch in review, and no other.
func blame(t *testing.T, failure repairtest.Turn, workers, bad int, reason repair.Reason) {
	f := newFleet(t, poisoned(failure), "")
	f.submit("job", 10)
	f.submit("bad", bad)
	f.workers(workers)
	if all := f.expect(10+bad, reason); strings.Contains(fmt.Sprint(all), fleetKey) {
		t.Errorf("the key is in an outcome: %v", all)
	}
}

func TestALongOutageCostsAFleetFewCalls(t *testing.T) {
	slow(t)
	for name, c := range map[string]struct {
		jobs    int
		failure repairtest.Turn
	}{
		"500":          {500, repairtest.Turn{Status: http.StatusInternalServerError}},
		"cut":          {500, repairtest.Turn{Drop: true}},
		"hang":         {500, repairtest.Turn{Delay: time.Hour}},
		"cut, one job": {1, repairtest.Turn{Drop: true}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			model := newOutage(c.failure)
			f := newFleet(t, model.Model, "concurrency: 8")
			f.write("tasks/answer.yaml", answerTask+"budget: {timeout: 3s}")
			f.submit("job", c.jobs)
			f.workers(4, "--log-level", "warn")
			time.Sleep(75 * time.Second) // long enough for one job to lose all that it may
			wasted := len(model.Calls())
			if t.Logf("%d calls were wasted", wasted); wasted > 3*32 {
				t.Fail()
			}
			model.mended.Store(true)
			f.expect(c.jobs, "")
		})
	}
}

func TestAWorkerTakesOverFromOneKilledDuringAHold(t *testing.T) {
	t.Parallel()
	model := newOutage(repairtest.Turn{Status: http.StatusPaymentRequired})
	f := newFleet(t, model.Model, "nats: {ack_wait: 3s}")
	f.submit("job", 50)
	first := f.start("worker")
	first.await("no_credit")
	first.signal(syscall.SIGKILL)
	first.wait()
	model.mended.Store(true)
	f.workers(1)
	f.expect(50, "")
}

func TestAHeldModelFailsOverAndHoldsNoOther(t *testing.T) {
	t.Parallel()
	model := newOutage(repairtest.Turn{Status: http.StatusServiceUnavailable})
	spare := serveModel(t, repairtest.Script(yes))
	f := newFleet(t, model.Model, "  failover: [spare]\n- {model: spare, base_url: "+spare+"}\n- {model: dead, base_url: 'http://"+natstest.FreeAddress(t)+"'}\nconcurrency: 4")
	f.write("tasks/stuck.yaml", "name: stuck\nlabels: [yes, no]\nmodels: [dead]")
	f.run(0, "submit", "--task", "stuck", f.rows("stuck", 200))
	f.submit("job", 50)
	f.workers(2)
	f.awaitStatus("stuck: unreachable on model dead")
	n := 50
	for _, o := range f.expect(n, "") {
		if o.History[0].Model != "spare" {
			t.Fatalf("%s was answered by %s", o.ID, o.History[0].Model)
		}
	}
	model.mended.Store(true)
	natstest.Eventually(t, "a return to the first model", func() bool {
		n++
		f.submit(fmt.Sprint("later", n), 1)
		return f.expect(n, "")[n-1].History[0].Model == "m"
	})
}

func TestASpendCapHoldsAcrossWorkersAndRestarts(t *testing.T) {
	t.Parallel()
	const jobs, limit = 300, 24000
	model := repairtest.Script(yes)
	f := newFleet(t, model, fmt.Sprintf("spend: {day: {tokens: %d}}\nnats: {ack_wait: 3s}", limit))
	f.submit("job", jobs)
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		workers := f.workers(3)
		natstest.Eventually(t, "most of the cap to be spent", func() bool { return 120*len(model.Calls()) >= limit*9/10 })
		f.awaitStatus("spend_cap") // in a worker that has a job, which not each of them need have
		for _, w := range workers {
			w.await(`"ready"`)
			w.signal(signal)
			w.wait()
		}
		if spent := 120 * len(model.Calls()); spent > limit {
			t.Errorf("%d tokens were spent of %d", spent, limit)
		}
	}
	f.write("emend.yaml", "tasks: [tasks/*.yaml]\nmodels: [{model: m, base_url: '"+serveModel(t, model)+"'}]")
	f.workers(1)
	f.expect(jobs, "")
}

func TestAConfiguredTokenLimitDoesNotCountTheCapAtAnUnknownHost(t *testing.T) {
	t.Parallel()
	f := newFleet(t, repairtest.Script(yes), "  tpm: 120000") // a thousand calls, or 28 output caps
	f.submit("job", 50)
	f.workers(1)
	f.expect(50, "")
}

func TestEverySlotIsSoonInACall(t *testing.T) {
	t.Parallel()
	const slots = 2000
	var began atomic.Int64
	all := make(chan struct{})
	f := newFleet(t, repairtest.Func(func(c repairtest.Call) repairtest.Turn {
		if began.CompareAndSwap(0, time.Now().UnixNano()); c.N == slots {
			t.Logf("%d calls in flight after %v", slots, time.Since(time.Unix(0, began.Load())))
			close(all)
		}
		return repairtest.Turn{Text: "yes", Wait: all}
	}), fmt.Sprint("concurrency: ", slots))
	f.submit("job", slots)
	f.workers(1, "--log-level", "warn")
	f.expect(slots, "")
}
