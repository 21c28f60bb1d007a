package main

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/repair/repairtest"
)

// evalSite has a task, a case, a priced model, and a temporary folder that must be empty in the end.
func evalSite(t *testing.T, model *repairtest.Model) *site {
	scratch := t.TempDir()
	t.Cleanup(func() {
		if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
			t.Errorf("left behind: %v, %v", left, err)
		}
	})
	s := newSite(t, "TMPDIR="+scratch)
	s.write("emend.yaml", "models: [{model: m, base_url: "+serveModel(t, model)+", price: {input: 1, output: 2}}]")
	s.write("task.yaml", "{name: answer, labels: [left, right]}")
	s.write("cases.jsonl", `{"input":"a","truth":"left"}`+"\n"+`{"input":"b","truth":"unseen-truth"}`)
	return s
}

func TestEvalChargesWrongAnswersToCorrectOnesAndHidesTheTruth(t *testing.T) {
	t.Parallel()
	model := repairtest.Script(repairtest.Turn{Text: "left", Input: 100, Output: 10})
	got := evalSite(t, model).run(0, "eval", "--task", "task.yaml", "cases.jsonl", "--json").stdout.String()
	if want := `"usd":0.00024},"usd_per_correct":0.00024,"tokens_per_correct":220`; !strings.Contains(got, want) {
		t.Errorf("no %s in %s", want, got)
	}
	for _, call := range model.Calls() {
		if strings.Contains(string(call.Body), "unseen-truth") {
			t.Error("the model was shown the truth")
		}
	}
}

func TestEvalEndsWithTheCauseOfALastingHold(t *testing.T) {
	t.Parallel()
	p := evalSite(t, repairtest.Script(repairtest.Turn{Status: http.StatusUnauthorized})).run(1, "eval", "--task", "task.yaml", "cases.jsonl")
	if !strings.Contains(p.stderr.String(), "key") || p.stdout.String() != "" {
		t.Errorf("stdout %q, stderr %q", p.stdout.String(), p.stderr.String())
	}
}

func TestInterruptedEvalGivesNoScore(t *testing.T) {
	t.Parallel()
	model := repairtest.Script(repairtest.Turn{Wait: make(chan struct{})})
	p := evalSite(t, model).start("eval", "--task", "task.yaml", "cases.jsonl")
	natstest.Eventually(t, "a call", func() bool { return len(model.Calls()) > 0 })
	if p.signal(os.Interrupt); p.wait() != 1 || p.stdout.String() != "" {
		t.Errorf("exit status %d, stdout %q", p.wait(), p.stdout.String())
	}
}

func TestEvalForecastsEachTaskWithNoCall(t *testing.T) {
	t.Parallel()
	model := repairtest.Script()
	s := evalSite(t, model)
	s.write("other.yaml", "{name: other, labels: [left, right]}")
	s.write("cases.jsonl", strings.Repeat(`{"input":"a","truth":"left"}`+"\n", 2))
	args := []string{"eval", "--task", "task.yaml", "--task", "other.yaml", "cases.jsonl", "--forecast"}
	got := s.run(0, append(args, "--json")...).stdout.String()
	if strings.Count(got, `"rows":2`) != 2 || strings.Count(got, `"input_usd"`) != 2 || strings.Contains(got, "reuse") {
		t.Errorf("got %s", got)
	}
	if got := s.run(0, args...).stdout.String(); !strings.Contains(got, "other.yaml") {
		t.Errorf("got %s", got)
	}
	s.run(2, append(args, "--min-accuracy", "90%")...)
	if calls := model.Calls(); len(calls) > 0 {
		t.Errorf("%d calls were made", len(calls))
	}
}
