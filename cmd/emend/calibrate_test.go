package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/repair/repairtest"
)

// sureModel answers an input such as "7: yes 0.9, no 0.5" with the label and probability at its rung.
func sureModel(rung int) *repairtest.Model {
	return repairtest.Func(func(c repairtest.Call) repairtest.Turn {
		_, answers, _ := strings.Cut(c.Input(), ": ")
		var label string
		var chance float64
		_, _ = fmt.Sscan(strings.Split(answers, ", ")[rung], &label, &chance)
		return repairtest.Turn{Body: fmt.Sprintf(`{"choices":[{"message":{"content":%q},"finish_reason":"stop",`+
			`"logprobs":{"content":[{"token":%[1]q,"logprob":%v}]}}],"usage":{"prompt_tokens":9,"completion_tokens":1}}`,
			label, math.Log(chance))}
	})
}

// sureCases are n cases whose truth is yes.
func sureCases(prefix string, n int, answers string) string {
	var lines strings.Builder
	for i := range n {
		fmt.Fprintf(&lines, `{"id":"%s%d","input":"%[1]s%[2]d: %s","truth":"yes"}`+"\n", prefix, i, answers)
	}
	return lines.String()
}

const calibratedTask = "name: answer\nlabels: ['yes', 'no']\nconfidence: {calibration: promise.json}\n"

func calibrateWith(more ...string) []string {
	return append([]string{"calibrate", "--task", "tasks/answer.yaml", "-o", "tasks/promise.json"}, more...)
}

func TestCalibrationFollowsTheLadderAndGoesStale(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	config := "models:\n- {name: fast, model: small, base_url: " + serveModel(t, sureModel(0)) + "}\n" +
		"- {name: strong, model: large, base_url: " + serveModel(t, sureModel(1)) + "}\n" +
		"- {name: other, model: other, base_url: " + serveModel(t, sureModel(0)) + "}\n"
	s.write("emend.yaml", config)
	const task = calibratedTask + "models: [fast, strong]\n"
	s.write("tasks/answer.yaml", task)
	s.write("cases.jsonl", sureCases("a", 40, "yes 0.9, yes 0.9")+sureCases("b", 30, "no 0.5, yes 0.95")+
		sureCases("c", 20, "no 0.5, no 0.6"))

	expectText(t, &s.run(2, "eval", "--task", "tasks/answer.yaml", "cases.jsonl").stderr, "promise.json")
	expectText(t, &s.run(0, calibrateWith("cases.jsonl", "--max-wrong=5%")...).stdout,
		"Threshold 0.9 publishes 70 of 90 cases, with 0 wrong", "<- chosen", "20 (22.22%)", "50 (55.56%)")
	expectText(t, &s.run(0, "eval", "--task", "tasks/answer.yaml", "cases.jsonl", "--json").stdout,
		`"valid":70,"correct":70,`, `"wholes":{"scored":90,"wrong":20,"auroc":1}`, `"tokens_per_job":16`,
		`{"threshold":0.5,"published":90,"published_percent":100,"wrong":50,`)

	s.write("chosen.jsonl", `{"input":"a: yes 0.99","model":"other"}`)
	expectText(t, &s.run(3, "run", "--task", "tasks/answer.yaml", "chosen.jsonl").stdout, `"reason":"unsure"`)

	s.write("tasks/answer.yaml", task+"instructions: Be brief.\ntemperature: 1\n")
	expectText(t, &s.run(2, "run", "--task", "tasks/answer.yaml", "cases.jsonl").stderr,
		"answer.yaml:3", "stale", "instructions, temperature changed")
	s.write("tasks/answer.yaml", task)
	s.write("emend.yaml", strings.Replace(config, "large", "larger", 1))
	expectText(t, &s.run(2, "run", "--task", "tasks/answer.yaml", "cases.jsonl").stderr,
		"stale", `["small" "large"] to ["small" "larger"]`)
}

func TestCalibrateSaysWhatItLacksAndDestroysNothing(t *testing.T) {
	t.Parallel()
	model := sureModel(0)
	s := newSite(t)
	s.write("emend.yaml", "models: [{model: m, base_url: "+serveModel(t, model)+"}]")
	s.write("tasks/answer.yaml", "{name: answer, labels: ['yes', 'no']}")
	s.write("few.jsonl", sureCases("a", 40, "yes 0.9"))
	s.write("bad.jsonl", sureCases("a", 40, "no 0.9"))

	s.run(2, calibrateWith("few.jsonl", "--max-wrong=0")...)
	s.run(2, calibrateWith("few.jsonl", "--max-wrong=5")...)
	for _, output := range []string{"few.jsonl", "tasks/answer.yaml", "nowhere/promise.json"} {
		s.run(2, "calibrate", "--task", "tasks/answer.yaml", "few.jsonl", "--max-wrong=20%", "-o", output)
	}
	if len(model.Calls()) > 0 {
		t.Error("calls were paid for before a mistake was found")
	}
	expectText(t, &s.run(1, calibrateWith("few.jsonl", "--max-wrong=5%")...).stderr, "19 more cases")
	expectText(t, &s.run(1, calibrateWith("few.jsonl", "--max-wrong=5%", "--json")...).stdout,
		`"threshold":null`, `"more_cases_needed":19`)
	expectText(t, &s.run(1, calibrateWith("bad.jsonl", "--max-wrong=5%")...).stderr, "too frequent")
	if _, err := os.Stat(filepath.Join(s.dir, "tasks/promise.json")); err == nil {
		t.Error("a calibration was written with no threshold")
	}
}

func TestAuditsMakeAPromiseAndHoldTheTaskThatBreaksIt(t *testing.T) {
	t.Parallel()
	f := newFleet(t, sureModel(0), "")
	f.write("tasks/answer.yaml", "{name: answer, labels: ['yes', 'no'], confidence: {}, flag: {sample: 1}}")
	submit := func(prefix string, n int, answers string) {
		f.write("jobs.jsonl", sureCases(prefix, n, answers))
		f.run(3, "submit", "--task", "answer", "--wait", "jobs.jsonl")
	}
	worker := f.start("worker")
	submit("a", 20, "yes 0.9")
	expectText(t, &f.run(1, calibrateWith("--max-wrong=20%")...).stderr, "no decided audits")
	for i := range 20 {
		f.run(0, "review", "approve", "answer", fmt.Sprint("a", i))
	}
	submit("b", 10, "no 0.4")
	f.run(0, "review", "discard", "answer", "--all", "--yes")
	expectText(t, &f.run(0, calibrateWith("--max-wrong=20%")...).stdout, "Threshold 0.9 publishes 20 of 30 audits")
	expectText(t, &f.run(0, "stats", "--json").stdout,
		`"audited":30,"wrong":10,"wrong_percent":33.33,"low_percent":17.29,"high_percent":52.81,"promise_broken":false`)

	worker.signal(os.Interrupt)
	worker.wait()
	f.write("tasks/answer.yaml", calibratedTask+"flag: {sample: 1}")
	worker = f.start("worker")
	submit("c", 10, "no 0.4") // unsure, and so no audits
	f.run(0, "review", "discard", "answer", "--all", "--yes")
	submit("d", 12, "no 0.95")
	if strings.Contains(f.run(0, "status").stdout.String(), "promise_broken") {
		t.Error("held before any audit of the promise was decided")
	}
	f.run(0, "review", "discard", "answer", "--all", "--yes")
	worker.await("promise_broken")
	expectText(t, &f.run(0, "stats", "answer").stdout, "12 (100%)", "73.54% to 100%", "under 20%, broken")
	natstest.Eventually(t, "the hold in the status", func() bool {
		return strings.Contains(f.run(0, "status").stdout.String(), "promise_broken")
	})

	f.run(0, "resume", "answer")
	submit("e", 1, "yes 0.95")
}
