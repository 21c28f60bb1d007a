package main

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/repair/repairtest"
)

// reloadingWorker is a worker process with the task "n", whose files a test rewrites.
type reloadingWorker struct {
	*site
	worker  *process
	reloads int
}

func startReloadingWorker(t *testing.T, config, task string) *reloadingWorker {
	t.Parallel()
	w := &reloadingWorker{site: newSite(t, "NATS_URL="+natstest.Start(t).URL)}
	w.write("emend.yaml", config)
	w.write("n.yaml", task)
	w.write("in.csv", "id,input\nsmall,2\nlarge,7\n")
	w.worker = w.start("worker", "--task", "n.yaml")
	w.worker.await(`"ready"`)
	return w
}

func (w *reloadingWorker) reload(file, content string) {
	w.t.Helper()
	w.write(file, content)
	w.worker.signal(syscall.SIGHUP)
	w.reloads++
	natstest.Eventually(w.t, "a reload", func() bool {
		return strings.Count(w.worker.stderr.String(), "reloaded the task files") == w.reloads
	})
}

func modelConfig(t *testing.T, m *repairtest.Model) string {
	return fmt.Sprintf("models: [{model: m, base_url: %q}]\n", serveModel(t, m))
}

func wantPrinted(t *testing.T, p *process, count int, text string) {
	t.Helper()
	if got := strings.Count(p.stdout.String(), text); got != count {
		t.Errorf("%s is printed %d times, want %d:\n%s", text, got, count, p.stdout.String())
	}
}

const anyInteger = "{name: n, budget: {attempts: 1}, schema: {type: integer}}"

func TestSubmitNamesTheHoldAndAReloadedModelEndsIt(t *testing.T) {
	w := startReloadingWorker(t, modelConfig(t, repairtest.Script(repairtest.Turn{Status: 401})), anyInteger)
	submit := w.start("submit", "--task", "n", "--wait", "in.csv")
	submit.await("Waiting: bad_key on model m")

	w.reload("emend.yaml", modelConfig(t, repairtest.Func(echo))+"concurrency: 3\nnats: {prefix: other}")
	w.worker.await(`"keys":["nats","concurrency"]`)
	if status := submit.wait(); status != 0 {
		t.Errorf("exit status %d", status)
	}
	wantPrinted(t, submit, 2, `"status":"first_try"`)
}

func TestAfterATaskChangeNoCommandGivesAFailingValueAsValid(t *testing.T) {
	model := repairtest.Func(echo)
	w := startReloadingWorker(t, modelConfig(t, model), anyInteger)
	w.run(0, "submit", "--task", "n", "--wait", "in.csv")
	w.reload("n.yaml", "{name: n, budget: {attempts: 1}, schema: {type: integer, maximum: 5}}")

	wantPrinted(t, w.run(0, "get", "n", "small"), 1, `"current_task_version"`)
	get := w.run(exitReview, "get", "n", "large")
	wantPrinted(t, get, 0, `"value"`)
	wantPrinted(t, get, 1, `"reason":"outdated"`)
	results := w.run(exitReview, "results", "n")
	results.await(`Left out n "large"`)
	wantPrinted(t, results, 1, `"value"`)
	wantPrinted(t, w.run(0, "results", "n", "--outdated"), 2, `"value"`)

	submit := w.run(exitReview, "submit", "--task", "n", "--wait", "in.csv")
	submit.await("From an older version of the task")
	wantPrinted(t, submit, 1, `"value"`)
	wantPrinted(t, w.run(0, "results", "n"), 1, `"value":2`)

	w.write("five.json", "5")
	w.run(0, "review", "approve", "n", "large", "--value", "five.json")
	submit = w.run(0, "submit", "--task", "n", "--wait", "--again", "in.csv")
	submit.await("Kept, as a reviewer approved")
	wantPrinted(t, submit, 1, `"value":5`)
	wantPrinted(t, w.run(0, "stats", "--json"), 0, `"approved":2`)
	w.run(exitReview, "submit", "--task", "n", "--wait", "--again", "--replace-decisions", "in.csv")
	if n := len(model.Calls()); n != 6 {
		t.Errorf("%d calls, want 6", n)
	}
}
