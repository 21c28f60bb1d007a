package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/shareddata"
	"github.com/emend/emend/repair/repairtest"
)

// runSite has the task n.yaml, whose values are integers, and a cache folder of its own.
type runSite struct {
	*site
	model *repairtest.Model
	url   string
}

func newRunSite(t *testing.T, answer func(repairtest.Call) repairtest.Turn) runSite {
	t.Parallel()
	model := repairtest.Func(answer)
	url := serveModel(t, model)
	s := newSite(t, "OPENAI_BASE_URL="+url)
	s.env = append(s.env, "XDG_CACHE_HOME="+filepath.Join(s.dir, "cache"), "HOME="+filepath.Join(s.dir, "cache"))
	s.write("n.yaml", "{name: n, schema: {type: integer}}")
	return runSite{s, model, url}
}

func runArgs(more ...string) []string {
	args := append([]string{"run", "--task", "n.yaml", "in.csv"}, more...)
	if !strings.Contains(strings.Join(more, " "), "--model") {
		args = append(args, "--model", "m")
	}
	return args
}

// expect runs, and compares the output's "id=value" pairs and the calls that it took.
func (s runSite) expect(status int, want string, calls int, more ...string) *process {
	s.t.Helper()
	before := len(s.model.Calls())
	p := s.run(status, runArgs(more...)...)
	if got, made := s.pairs(p), len(s.model.Calls())-before; got != want || made != calls {
		s.t.Fatalf("got %q with %d calls, want %q with %d", got, made, want, calls)
	}
	return p
}

func (s runSite) pairs(p *process) string {
	var pairs []string
	for line := range strings.Lines(p.stdout.String()) {
		o, err := wire.DecodeOutcome([]byte(line))
		if err != nil {
			s.t.Fatal(err)
		}
		pairs = append(pairs, o.ID+"="+string(o.Value)+string(o.Reason))
	}
	return strings.Join(pairs, " ")
}

func (s runSite) awaitCalls(n int) {
	natstest.Eventually(s.t, fmt.Sprint(n, " calls"), func() bool { return len(s.model.Calls()) >= n })
}

func TestRunPaysOnlyForWhatChanged(t *testing.T) {
	s := newRunSite(t, echo)
	state := "--state=state"
	s.write("in.csv", "id,input\na,1\nb,2\na,3\na,1\nc,\n")
	s.expect(exitReview, "a=1 b=2 a=3 a=1 c=bad_job", 3, state)
	s.expect(exitReview, "a=1 b=2 a=3 a=1 c=bad_job", 0, state)
	s.write("in.csv", "id,input\nc,5\nb,4\na,1\n")
	s.expect(0, "c=5 b=4 a=1", 2, state)
	s.expect(0, "c=5 b=4 a=1", 3, state, "--model=other")
	s.write("n.yaml", "{name: n, schema: {type: integer, maximum: 4}, budget: {attempts: 1}}")
	s.expect(exitReview, "c=attempts b=4 a=1", 3, state, "--model=other")
}

func TestRunDoesAFallbackAnewWhenItsBudgetChanges(t *testing.T) {
	s := newRunSite(t, echo)
	s.write("in.csv", `{"id":"a","input":"1","budget":{"tokens":1}}`)
	s.expect(exitReview, "a=tokens", 0, "--input-format=jsonl")
	s.write("in.csv", `{"id":"a","input":"1"}`)
	s.expect(0, "a=1", 1, "--input-format=jsonl")
}

func TestRunResumesAfterAnyNumberOfKills(t *testing.T) {
	var stuck atomic.Bool
	stuck.Store(true)
	s := newRunSite(t, func(c repairtest.Call) repairtest.Turn {
		turn := echo(c)
		if turn.Text == "2" && len(c.Messages) <= 2 {
			turn.Text = "not yet"
		} else if turn.Text == "2" && stuck.Load() {
			turn.Wait = t.Context().Done()
		}
		return turn
	})
	s.write("in.csv", "id,input\na,1\nb,2\n")
	for kills := range 10 {
		p := s.start(runArgs("--concurrency=1")...)
		s.awaitCalls(3 + kills)
		p.signal(os.Kill)
		p.wait()
	}
	stuck.Store(false)
	p := s.expect(0, "a=1 b=2", 1)
	if !strings.Contains(p.stdout.String(), `"unconfirmed_tokens"`) {
		t.Error("the lost calls are not reported")
	}
}

func TestRunKeepsCallsInFlightAndDropsAnOldBacklog(t *testing.T) {
	release := make(chan struct{})
	s := newRunSite(t, func(c repairtest.Call) repairtest.Turn { return repairtest.Turn{Text: echo(c).Text, Wait: release} })
	s.write("in.csv", "id,input\na,1\nb,2\nc,3\n")
	p := s.start(runArgs("--concurrency=1")...)
	s.awaitCalls(1)
	p.signal(os.Interrupt)
	p.await("Finishing the calls in flight")
	close(release)
	if p.wait() != exitFailed || !strings.Contains(p.stderr.String(), "The same command resumes") {
		t.Fatalf("exit status %d", p.wait())
	}
	s.write("in.csv", "id,input\nd,4\na,1\n")
	s.expect(0, "d=4 a=1", 1)
}

// newMendableSite has a model that echoes, and that answers 9 once it is mended.
func newMendableSite(t *testing.T) (s runSite, mended *atomic.Bool) {
	mended = new(atomic.Bool)
	return newRunSite(t, func(c repairtest.Call) repairtest.Turn {
		if mended.Load() {
			return repairtest.Turn{Text: "9"}
		}
		return echo(c)
	}), mended
}

func TestRunWritesReviewDecisions(t *testing.T) {
	s, mended := newMendableSite(t)
	state := "--state=state"
	s.write("in.csv", "id,input\na,x\nb,y\nc,z\n")
	s.write("value.json", "7")
	s.expect(exitReview, "a=attempts b=attempts c=attempts", 9, state)
	s.run(0, "review", "approve", "n", "a", "--value=value.json", state)
	s.expect(exitReview, "a=7 b=attempts c=attempts", 0, state)
	s.run(0, "review", "retry", "n", "b", state)
	s.run(0, "review", "discard", "n", "c", state)
	mended.Store(true)
	if got := s.pairs(s.run(0, runArgs(state)...)); !strings.HasPrefix(got, "a=7 b=9 c=") || len(s.model.Calls()) != 10 {
		t.Errorf("got %q after %d calls", got, len(s.model.Calls()))
	}
}

func TestRunTakesNoAnswerThatServeMadeWithAnotherTaskOrModel(t *testing.T) {
	s := newRunSite(t, echo)
	s.write("loose.yaml", "{name: n, schema: {type: number}}")
	s.write("in.csv", "id,input\na,1\n")
	s.expect(0, "a=1", 1, "--state=state")
	for _, serve := range [][3]string{{"b,2", "loose.yaml", "m"}, {"c,3", "n.yaml", "other"}, {"d,4", "n.yaml", "m"}} {
		broker := natstest.StartIn(t, filepath.Join(s.dir, "state"))
		worker := s.start("worker", "--task", serve[1], "--model", serve[2], "--nats", broker.URL)
		s.write("more.csv", "id,input\n"+serve[0]+"\n")
		s.run(0, "submit", "--task=n", "more.csv", "--wait", "--nats", broker.URL)
		worker.signal(os.Interrupt)
		worker.wait()
		broker.Stop()
	}
	s.expect(0, "a=1", 0, "--state=state")
	s.write("in.csv", "id,input\na,1\nb,2\nc,3\nd,4\n")
	s.expect(0, "a=1 b=2 c=3 d=4", 2, "--state=state")
	s.expect(0, "a=1 b=2 c=3 d=4", 0, "--state=state")
}

func TestRunOverwritesNothingThatItReads(t *testing.T) {
	s := newRunSite(t, echo)
	s.write("in.csv", "id,input\na,1\n")
	s.write("emend.yaml", "concurrency: 1")
	for _, file := range []string{"in.csv", "n.yaml", "emend.yaml", "absent/out.csv"} {
		s.expect(exitUsage, "", 0, "--output", file)
	}
	redirected := exec.CommandContext(t.Context(), "sh", "-c", "emend run --task n.yaml --model m --output in.csv < in.csv")
	redirected.Dir, redirected.Env = s.dir, append(os.Environ(), s.env...)
	if status := exitStatus(redirected.Run()); status != exitUsage {
		t.Errorf("an output that is stdin gives exit status %d", status)
	}
	s.expect(0, "a=1", 1)
}

func TestRunAndEvalTrace(t *testing.T) {
	s := newRunSite(t, echo)
	var spans syncBuffer
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&spans, r.Body) }))
	defer collector.Close()
	s.env = append(s.env, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL)
	s.write("in.csv", "input,truth\n1,1\n")
	for i, command := range []string{"run", "eval"} {
		s.run(0, command, "--task=n.yaml", "--model=m", "in.csv")
		if got := spans.String(); strings.Count(got, "process n") != i+1 || strings.Count(got, "chat m") != i+1 {
			t.Errorf("after %s the collector has %q", command, got)
		}
	}
}

func TestRunNeverWaitsForEver(t *testing.T) {
	var status atomic.Int64
	s := newRunSite(t, func(c repairtest.Call) repairtest.Turn {
		return repairtest.Turn{Text: echo(c).Text, Status: int(status.Load())}
	})
	s.write("in.csv", "id,input\na,1\n")
	for code, cause := range map[int64]string{401: "bad_key", 500: "server_error", 429: "rate_limit"} {
		status.Store(code)
		if p := s.run(exitFailed, runArgs("--max-wait=1s", "--model="+cause)...); !strings.Contains(p.stderr.String(), "held by "+cause) {
			t.Errorf("a %d gives %s", code, p.stderr.String())
		}
	}
	status.Store(0)
	s.expect(0, "a=1", 1, "--model=bad_key")
}

func TestRunStopsAtItsSpendCap(t *testing.T) {
	s := newRunSite(t, func(c repairtest.Call) repairtest.Turn {
		return repairtest.Turn{Text: "1", Input: 100, Output: min(c.MaxOutput, 400)}
	})
	s.write("in.csv", "input\n"+strings.Join(strings.Split("abcdefghijklmnopqrst", ""), "\n"))
	p := s.run(exitFailed, runArgs("--max-tokens=5000")...)
	if calls := len(s.model.Calls()); calls == 0 || calls > 10 || !strings.Contains(p.stderr.String(), "spend cap") {
		t.Fatalf("%d calls", calls)
	}
	if s.run(0, runArgs()...); len(s.model.Calls()) != 20 {
		t.Errorf("%d calls in all", len(s.model.Calls()))
	}
}

func TestRunAsksRemoteChecksOnTheBroker(t *testing.T) {
	s := newRunSite(t, echo)
	s.write("n.yaml", "{name: n, schema: {type: integer}, remote: [{subject: checks.n}], source: {stream: ABSENT, subject: x}}")
	s.write("in.csv", "id,input\na,1\n")
	s.expect(exitUsage, "", 0)
	s.expect(0, "a=1", 1, "--nats", serveCheck(t, func() string { return `{"problems":[]}` }))
}

// serveCheck returns the URL of a broker on which checks.n answers with a verdict.
func serveCheck(t *testing.T, verdict func() string) string {
	broker := natstest.Start(t)
	nc := broker.Connect()
	if _, err := nc.Subscribe("checks.n", func(m *nats.Msg) { _ = m.Respond([]byte(verdict())) }); err != nil || nc.Flush() != nil {
		t.Fatal(err)
	}
	return broker.URL
}

func TestRunLeavesAServersJobsAlone(t *testing.T) {
	s := newRunSite(t, echo)
	broker := natstest.StartIn(t, filepath.Join(s.dir, "data"))
	s.write("in.csv", "id,input\na,1\n")
	s.run(0, "submit", "--task=n", "in.csv", "--nats", broker.URL)
	broker.Stop()
	s.expect(exitUsage, "", 0, "--state=data")
}

func TestRunReadsTheSharedData(t *testing.T) {
	s := newRunSite(t, func(repairtest.Call) repairtest.Turn { return repairtest.Turn{Text: "1"} })
	for file, flags := range map[string][2]string{"data/receipts.jsonl": {"input", `"meta":{"truth":`}, "data/banking77.csv": {"text", `"meta":{"category":`}} {
		out := s.run(0, "run", "--task=n.yaml", "--model=m", "--input-column", flags[0], shareddata.Path(t, file)).stdout.String()
		if rows := strings.Count(out, "\n"); rows < 200 || strings.Count(out, flags[1]) != rows {
			t.Errorf("%s gives %d rows, such as %.500s", file, rows, out)
		}
	}
}
