package quality

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
)

// TestQueue sends receipts through a NATS server and two worker processes, with the emend on the PATH.
func TestQueue(t *testing.T) {
	model, d, dir := liveConfig(t), receipts(t), t.TempDir()
	config := fmt.Sprintf(`
nats: {url: %q}
concurrency: 1
tasks: [receipt.yaml]
models: [{model: %q, structured: %s, call_timeout: 1h}]`, natstest.Start(t).URL, model.Model, model.Mode)
	must(t, os.WriteFile(filepath.Join(dir, "emend.yaml"), []byte(config), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "receipt.yaml"), d.file("budget: {timeout: 1h}"), 0o600))
	emend := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "emend", args...)
		cmd.Dir, cmd.Stderr = dir, os.Stderr
		cmd.Env = append(os.Environ(), "NATS_URL=", "OPENAI_BASE_URL="+model.BaseURL, "OPENAI_API_KEY="+model.APIKey)
		return cmd
	}
	for range 2 {
		worker := emend("worker")
		must(t, worker.Start())
		t.Cleanup(func() { _ = worker.Wait() })
	}

	var jobs bytes.Buffer
	for _, c := range d.cases {
		must(t, json.NewEncoder(&jobs).Encode(c.Job))
	}
	submit := emend("submit", "--task", "receipt", "--wait")
	submit.Stdin = &jobs
	answers, results := outcomes(t, submit), outcomes(t, emend("results", "receipt"))

	scorer := d.scorer(t)
	for _, o := range answers {
		must(t, scorer.Add(t.Context(), o))
		published := slices.ContainsFunc(results, func(r *wire.Outcome) bool { return r.ID == o.ID && bytes.Equal(r.Value, o.Value) })
		if published != (o.Kind() == wire.Results) {
			t.Errorf("%s is %s; on the results subject: %t", o.ID, o.Status, published)
		}
	}
	score := scorer.Score()
	if len(answers) != len(d.cases) || len(results) != score.Valid {
		t.Errorf("%d jobs have %d outcomes, %d of them valid, and %d results", len(d.cases), len(answers), score.Valid, len(results))
	}
	printScoreHeader("Run")
	printScore("Two workers", score)
	printRow("Field", "Right")
	for _, f := range score.Fields {
		printRow(f.Path, fmt.Sprint(f.Correct, " of ", f.Labelled))
	}
	t.Logf("misses: %+v", score.Misses)
}

// outcomes runs a command that prints outcomes.
func outcomes(t *testing.T, cmd *exec.Cmd) (all []*wire.Outcome) {
	const leftForReview = 3
	lines, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != leftForReview {
		must(t, err)
	}
	for line := range bytes.Lines(lines) {
		o, err := wire.DecodeOutcome(line)
		must(t, err)
		all = append(all, o)
	}
	return all
}
